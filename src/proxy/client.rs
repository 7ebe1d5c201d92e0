//! Sends a request to the upstream and reads its whole answer.

use std::convert::Infallible;
use std::error::Error;
use std::time::Duration;

use actix_web::body::{BoxBody, SizedStream};
use actix_web::http::Method;
use actix_web::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use actix_web::web::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_util::client::legacy::connect::dns::GaiResolver;
use serde_json::json;

use super::Upstream;
use super::body::MAX_MIB;
use super::upstream::WRITE_METHODS;
use crate::history::Obstacle;
use crate::http::client;
use crate::value::id;

/// The headers that belong to one connection, or to how a message is framed on it.
const HOP_BY_HOP: &str = "connection keep-alive proxy-connection proxy-authorization te trailer \
    transfer-encoding upgrade expect host content-length";

#[derive(Clone)]
pub(super) struct Outgoing {
    pub method: Method,
    /// The path and the query, as the client wrote them.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The header whose key was replaced by a fresh one, with the client's own.
    pub replaced_key: Option<(HeaderName, HeaderValue)>,
}

#[derive(Clone)]
pub(super) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// For an answer to HEAD: the length of the body that it leaves out.
    omitted_length: Option<u64>,
}

impl Answer {
    pub fn body(&self) -> BoxBody {
        match self.omitted_length {
            Some(length) => {
                BoxBody::new(SizedStream::new(length, stream::empty::<Result<Bytes, Infallible>>()))
            }
            None => BoxBody::new(self.bytes.clone()),
        }
    }

    pub fn weight(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        self.bytes.len() + headers.map(|bytes| bytes + 100).sum::<usize>()
    }
}

pub(super) struct Client {
    /// `None` for a stub.
    upstream_origin: Option<String>,
    proxy_origin: String,
    timeout: Duration,
    pool: client::Client,
}

impl Client {
    pub fn new(upstream: &Upstream, proxy_origin: &str) -> Self {
        let upstream_origin = upstream.address.origin();
        let is_https = upstream_origin.as_ref().is_some_and(|origin| origin.starts_with("https"));
        let pool = client::new(GaiResolver::new(), is_https);
        let proxy_origin = proxy_origin.to_owned();
        Self { upstream_origin, proxy_origin, timeout: upstream.timeout, pool }
    }

    pub async fn send(&self, outgoing: Outgoing) -> Result<Answer, Obstacle> {
        let Some(origin) = &self.upstream_origin else { return Ok(stub(&outgoing.method)) };
        let problem = match tokio::time::timeout(self.timeout, self.forward(origin, outgoing)).await
        {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                format!("sent a body of more than {MAX_MIB} MiB")
            }
            Ok(Err(error)) => client::explain(&*error),
            Err(_) => format!("gave no whole answer within {} s", self.timeout.as_secs()),
        };
        Err(Obstacle::Upstream(format!("{origin} {problem}")))
    }

    async fn forward(
        &self,
        origin: &str,
        outgoing: Outgoing,
    ) -> Result<Answer, Box<dyn Error + Send + Sync>> {
        let Outgoing { method, target, headers, body, replaced_key } = outgoing;
        let mut request =
            hyper::Request::builder().method(method.as_str()).uri(format!("{origin}{target}"));
        for (name, value) in &end_to_end(headers) {
            request = request.header(name.as_str(), value.as_bytes());
        }
        // Some servers refuse a write that does not say that it is empty.
        if WRITE_METHODS.contains(&method.as_str()) {
            request = request.header("content-length", body.len());
        }
        let (head, body) = self.pool.request(request.body(Full::new(body))?).await?.into_parts();
        let bytes = Limited::new(body, MAX_MIB << 20).collect().await?.to_bytes();

        let mut headers = HeaderMap::new();
        for (name, value) in &head.headers {
            let mut value = HeaderValue::from_bytes(value.as_bytes())?;
            // A client that follows a redirect must stay behind the proxy.
            if name == "location"
                && let Some(rest) = value.to_str().ok().and_then(|to| to.strip_prefix(origin))
                && (rest.is_empty() || rest.starts_with(['/', '?']))
            {
                value = format!("{}{rest}", self.proxy_origin).try_into()?;
            }
            headers.append(name.as_str().parse()?, value);
        }
        if let Some((name, own)) = replaced_key.filter(|(name, _)| headers.contains_key(name)) {
            headers.insert(name, own);
        }
        let length = headers.get(header::CONTENT_LENGTH).filter(|_| method == Method::HEAD);
        let omitted_length = length.and_then(|length| length.to_str().ok()?.parse().ok());
        let status = head.status.as_u16();
        Ok(Answer { status, headers: end_to_end(headers), bytes, omitted_length })
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers.get_all(header::CONNECTION).filter_map(|names| names.to_str().ok());
    let listed = Vec::from_iter(listed).join(",").to_ascii_lowercase();
    for name in HOP_BY_HOP.split(' ').chain(listed.split(',')) {
        headers.remove(name.trim());
    }
    headers
}

/// What the upstream `stub` answers. It stores nothing, so there is nothing to read.
fn stub(method: &Method) -> Answer {
    let (status, body) = if WRITE_METHODS.contains(&method.as_str()) {
        (200, json!({"id": format!("stub_{:016x}", id::next())}))
    } else {
        (404, json!({"error": {"message": "A stub answers only writes."}}))
    };
    let mut headers = HeaderMap::new();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Answer { status, headers, bytes: body.to_string().into(), omitted_length: None }
}
