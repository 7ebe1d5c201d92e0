//! Sends a request to the upstream and reads its whole answer.

use std::time::Duration;

use http_body_util::{Full, LengthLimitError};
use hyper::Method;
use hyper::body::Bytes;
use hyper::header::{CONNECTION, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, LOCATION};
use hyper_util::client::legacy::connect::dns::GaiResolver;
use serde_json::json;

use super::answer::Answer;
use super::body::MAX_MIB;
use super::dialect::WRITE_METHODS;
use super::upstream::{Address, Upstream};
use crate::check::history::ProxyError;
use crate::value::client::tls::Trust;
use crate::value::{client, id};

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
    /// `None` for a stub.
    upstream_origin: Option<String>,
    proxy_origin: String,
    timeout: Duration,
    pool: client::Client,
}

impl Client {
    pub fn new(upstream: &Upstream, proxy_origin: &str) -> Self {
        let trust = match &upstream.address {
            Address::Stub => Trust::Nobody,
            Address::Url(url) => Trust::for_url(url),
        };
        let (upstream_origin, pool) =
            (upstream.address.origin(), client::new(GaiResolver::new(), trust));
        let proxy_origin = proxy_origin.to_owned();
        Self { upstream_origin, proxy_origin, timeout: upstream.timeout, pool }
    }

    pub async fn send(&self, outgoing: Outgoing) -> Result<Answer, ProxyError> {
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
        // A client that follows a redirect must stay behind the proxy.
        if let Some(location) = headers.get_mut(LOCATION)
            && let Some(rest) = location.to_str().ok().and_then(|to| to.strip_prefix(origin))
            && (rest.is_empty() || rest.starts_with(['/', '?']))
        {
            *location = format!("{}{rest}", self.proxy_origin).try_into()?;
        }
        if let Some((name, own)) = replaced_key.filter(|(name, _)| headers.contains_key(name)) {
            headers.insert(name, own);
        }
        Ok(Answer { status: head.status.as_u16(), headers, body })
    }
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers.get_all(CONNECTION).iter().filter_map(|names| names.to_str().ok());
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
    Answer::new(status, "application/json", body.to_string())
}
