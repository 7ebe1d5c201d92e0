//! Passes a request on to the leader, and its answer back, as that arrives.

use std::cell::OnceCell;
use std::time::Duration;

use actix_web::body::{BodyStream, BoxBody, SizedStream};
use actix_web::http::StatusCode;
use actix_web::web::Bytes;
use actix_web::{HttpRequest, HttpResponse};
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::CONTENT_LENGTH;
use hyper::{Request, Response};
use hyper_util::client::legacy::connect::dns::GaiResolver;
use tokio::time::sleep;

use super::node::Leader;
use crate::service::{Code, Error, Result};
use crate::value::client::{self, Client, tls::Trust};

/// Counts how often a request has been passed on. Nodes can disagree for a moment on who leads.
const HOPS: &str = "semel-hops";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// How much of an answer is read ahead of a client that is slow to take it.
const BUFFER_BYTES: usize = 16 << 10;

/// Longer than the longest poll.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(70);

/// How long an answer is still waited for, once its leader has gone or this node is stopping.
const GRACE: Duration = Duration::from_secs(1);

/// The headers that concern one connection. This node also sets the length and handles CORS itself.
const NOT_PASSED_ON: [&str; 12] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "origin",
    "te",
    "transfer-encoding",
    "upgrade",
    "vary",
    HOPS,
];

thread_local! {
    /// A pool's connections belong to the runtime of one worker.
    static CLIENT: OnceCell<Client> = const { OnceCell::new() };
}

pub fn hops(request: &HttpRequest) -> u8 {
    request.headers().get(HOPS).and_then(|hops| hops.to_str().ok()?.parse().ok()).unwrap_or(0)
}

pub enum Sent {
    Answered(HttpResponse),
    /// No connection could be made, so it is safe to try again.
    Nothing(Error),
}

/// After an error, the leader may or may not have carried the request out.
pub async fn send(
    request: &HttpRequest,
    body: Bytes,
    leader: &Leader,
    stopped: impl Future + 'static,
) -> Result<Sent> {
    let is_gone = leader.is_gone.clone();
    let mut abandoned = Box::pin(async move {
        is_gone.run_until_cancelled(stopped).await;
        sleep(GRACE).await;
    });
    let lost = |why| {
        let failure =
            Code::Unavailable.caused_by(format_args!("the leader, {}, {why}", leader.url));
        failure.saying("The leader did not answer. Retry with the same key.")
    };
    let client = CLIENT.with(|client| client.get_or_init(new_client).clone());
    let answer = tokio::select! {
        answer = client.request(for_leader(request, body, &leader.url)?) => answer,
        () = &mut abandoned => return Err(lost("had not answered when it was given up".into())),
        () = sleep(ANSWER_TIMEOUT) => return Err(lost("gave no answer".into())),
    };
    match answer {
        Ok(answer) => Ok(Sent::Answered(for_client(answer, abandoned))),
        Err(error) if error.is_connect() => Ok(Sent::Nothing(lost(client::explain(&error)))),
        Err(error) => Err(lost(client::explain(&error))),
    }
}

fn new_client() -> Client {
    let mut tcp = client::tcp(GaiResolver::new());
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    client::pooled().http1_max_buf_size(BUFFER_BYTES).build(client::with_tls(tcp, Trust::Certified))
}

fn for_leader(request: &HttpRequest, body: Bytes, url: &str) -> Result<Request<Full<Bytes>>> {
    let path = request.uri().path_and_query().map(|path| path.as_str());
    // Anything else, such as `*`, would become part of the leader's address.
    let path =
        path.filter(|path| path.starts_with('/')).ok_or_else(|| Error::not_found("route"))?;
    let mut passed =
        Request::builder().method(request.method().as_str()).uri(format!("{url}{path}"));
    let mut senders = Vec::new();
    for (name, value) in request.headers() {
        match name.as_str() {
            "x-forwarded-for" => senders.extend(value.to_str().map(str::to_owned)),
            name if NOT_PASSED_ON.contains(&name) => {}
            name => passed = passed.header(name, value.as_bytes()),
        }
    }
    senders.extend(request.peer_addr().map(|peer| peer.ip().to_string()));
    let passed = passed.header("x-forwarded-for", senders.join(", "));
    let passed = passed.header(HOPS, u16::from(hops(request)) + 1).body(body.into());
    passed.map_err(|_| Error::not_found("route"))
}

/// An answer that is abandoned breaks off, so that no client takes its first part for the whole.
fn for_client(
    answer: Response<Incoming>,
    abandoned: impl Future + Unpin + 'static,
) -> HttpResponse {
    let (head, body) = answer.into_parts();
    let status = StatusCode::from_u16(head.status.as_u16()).unwrap_or(StatusCode::BAD_GATEWAY);
    let mut response = HttpResponse::build(status);
    for (name, value) in
        head.headers.iter().filter(|(name, _)| !NOT_PASSED_ON.contains(&name.as_str()))
    {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    let pieces =
        stream::unfold((body.into_data_stream(), abandoned), async |(mut body, mut abandoned)| {
            let piece = tokio::select! {
                piece = body.next() => piece?.map_err(|error| Code::Unavailable.caused_by(error)),
                _ = &mut abandoned => Err(Code::Unavailable.into()),
            };
            Some((piece, (body, abandoned)))
        });
    let length =
        head.headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    response.body(match length {
        Some(length) => BoxBody::new(SizedStream::new(length, pieces)),
        None => BoxBody::new(BodyStream::new(pieces)),
    })
}
