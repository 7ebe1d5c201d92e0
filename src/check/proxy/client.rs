//! Sends a request to the upstream and reads its whole answer.

use std::time::Duration;

use http_body_util::{Full, LengthLimitError};
use hyper::body::Bytes;
use hyper::header::{CONNECTION, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Uri};
use hyper_util::client::legacy::connect::dns::GaiResolver;

use super::answer::Answer;
use super::body::MAX_MIB;
use crate::check::history::ProxyError;
use crate::check::provider::WRITE_METHODS;
use crate::value::client;
use crate::value::client::tls::Trust;

/// The headers that belong to one connection, or to how a message is framed on it.
const HOP_BY_HOP: &str = "connection keep-alive proxy-connection proxy-authorization te trailer \
    transfer-encoding upgrade expect host content-length";

#[derive(Clone)]
pub struct Outgoing {
    pub method: Method,
    /// The path and the query, as the client wrote them.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The header whose key was replaced by a fresh one, with the client's own.
    pub replaced_key: Option<(HeaderName, HeaderValue)>,
}

pub(super) struct Client {
    timeout: Duration,
    pool: client::Client,
}

impl Client {
    pub fn new(url: &Uri, timeout: Duration) -> Self {
        Self { timeout, pool: client::new(GaiResolver::new(), Trust::for_url(url)) }
    }

    /// `origin` is the start of the URL, which the request's target completes.
    pub async fn send(&self, origin: &str, outgoing: Outgoing) -> Result<Answer, ProxyError> {
        let problem = match tokio::time::timeout(self.timeout, self.forward(origin, outgoing)).await
        {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                format!("sent a body of more than {MAX_MIB} MiB")
            }
            Ok(Err(error)) => client::explain(&*error),
            Err(_) => format!("gave no whole answer within {} s", self.timeout.as_secs()),
        };
        Err(ProxyError::Upstream(format!("{origin} {problem}")))
    }

    async fn forward(&self, origin: &str, outgoing: Outgoing) -> Result<Answer, client::Failure> {
        let Outgoing { method, target, headers, body, replaced_key } = outgoing;
        let mut headers = end_to_end(headers);
        // Some servers refuse a write that does not say that it is empty.
        if WRITE_METHODS.contains(&method.as_str()) {
            headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let request = hyper::Request::builder().method(&method).uri(format!("{origin}{target}"));
        let mut request = request.body(Full::new(body))?;
        *request.headers_mut() = headers;
        let (head, body) =
            client::read(self.pool.request(request).await?, MAX_MIB << 20).await?.into_parts();

        // An answer to HEAD gives the length of the body that it leaves out.
        let length = head.headers.get(CONTENT_LENGTH).filter(|_| method == Method::HEAD).cloned();
        let mut headers = end_to_end(head.headers);
        headers.extend(length.map(|length| (CONTENT_LENGTH, length)));
        if let Some((name, own)) = replaced_key.filter(|(name, _)| headers.contains_key(name)) {
            headers.insert(name, own);
        }
        Ok(Answer { status: head.status.as_u16(), headers, body, is_a_guess: false })
    }
}

pub fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers.get_all(CONNECTION).iter().filter_map(|names| names.to_str().ok());
    let listed = Vec::from_iter(listed).join(",").to_ascii_lowercase();
    for name in HOP_BY_HOP.split(' ').chain(listed.split(',')) {
        headers.remove(name.trim());
    }
    headers
}
