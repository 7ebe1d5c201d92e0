//! A request as it reaches a proxy: its record for the history, and what would be forwarded.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::body::{Body, ENCODINGS, MAX_MIB};
use super::client::Outgoing;
use super::dialect::WRITE_METHODS;
use super::problem::Problem;
use super::upstream::{KeyPlace, Upstream};
use super::{Proxy, body, ids};
use crate::check::history::{Key, ProxyError};
use crate::check::{Request, RequestKind};
use crate::value::{Digest, Object, RequestId, digest, fresh_key, id, secrets};

const BODY_DEADLINE: Duration = Duration::from_secs(10);

/// The history keeps only a digest of a longer body.
const MAX_KEPT_BYTES: usize = 16 << 10;

pub struct Incoming {
    pub request: Arc<Request>,
    /// The id of its key, if it has one.
    pub key: Result<Option<Digest>, Problem>,
    pub outgoing: Result<Outgoing, ProxyError>,
}

impl Proxy {
    /// Gives `None` if the client did not send its whole body, so that there is no request.
    pub(super) async fn receive(
        &self,
        http: hyper::Request<hyper::body::Incoming>,
    ) -> Option<Incoming> {
        let (http, payload) = http.into_parts();
        let reading = Limited::new(payload, MAX_MIB << 20).collect();
        let sent = match tokio::time::timeout(BODY_DEADLINE, reading).await.ok()? {
            Ok(whole) => Ok(whole.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(ProxyError::Limit(format!("has a body of more than {MAX_MIB} MiB")))
            }
            Err(_) => return None,
        };
        let mut body = Body::read(&http.headers, sent.as_ref().unwrap_or(&Bytes::new()));
        let is_live = has_live_credential(&http, &body);
        let keys = self.take_keys(&http, &mut body);
        let request = self.record(&http, &body, keys.first());
        let key = match &keys[..] {
            [] => Ok(None),
            [key] if self.upstream.dialect.key_form.read(key).is_some() => Ok(request.key_id()),
            _ => Err(Problem::MalformedKey),
        };
        let outgoing = match sent {
            _ if is_live => Err(ProxyError::LiveCredential),
            sent => sent.map(|sent| self.outgoing(&http, sent, &body, keys.first())),
        };
        Some(Incoming { request: Arc::new(request), key, outgoing })
    }

    /// The keys that the request has where the upstream looks for one. More than one is a mistake.
    fn take_keys(&self, http: &Parts, body: &mut Body) -> Vec<String> {
        match &self.upstream.key_place {
            _ if !self.upstream.dialect.methods.contains(&http.method.as_str()) => Vec::new(),
            KeyPlace::Header(name) => http.headers.get_all(name).iter().map(text_of).collect(),
            KeyPlace::Member(path) => Vec::from_iter(body.take_member(path)),
        }
    }

    fn record(&self, http: &Parts, body: &Body, key: Option<&String>) -> Request {
        let (upstream, secrets) = (&self.upstream, &self.recorder.secrets);
        let dialect = upstream.dialect;
        for (name, value) in &http.headers {
            if !matches!(&upstream.key_place, KeyPlace::Header(key_header) if key_header == name) {
                secrets.remember_header(name.as_str(), &text_of(value));
            }
        }
        let account = dialect.account_header.and_then(|name| http.headers.get(name));
        let caller = digest((self.id, account));
        let method = http.method.as_str();
        let compared = compared(upstream, http.uri.query().unwrap_or_default(), body);
        let work_digest = digest((caller, method, http.uri.path(), &compared));
        let [compared, body] = [Some(compared), body.value()].map(|value| {
            let mut value = value?;
            secrets.redact_json(&mut value);
            let text = value.to_string();
            let stand_in = || Value::from(as_member(body::stand_in(digest(&value)).into()));
            Some(if text.len() <= MAX_KEPT_BYTES { text } else { stand_in().to_string() }.into())
        });
        let path = secrets.redact(&percent_decode_str(http.uri.path()).decode_utf8_lossy());
        let kind = if !WRITE_METHODS.contains(&method) {
            RequestKind::Read
        } else if upstream.repeatable.iter().any(|route| route.matches(method, &path)) {
            RequestKind::Repeatable
        } else {
            RequestKind::Write
        };
        Request {
            id: RequestId(id::next()),
            upstream: Some(upstream.name.clone()),
            caller,
            method: method.to_owned(),
            route: ids::route_of(&path),
            path,
            optional_prefix: "".into(),
            kind,
            key: key.map(|key| {
                Key::new(key, dialect.key_form, dialect.sdk_key_prefixes, caller, secrets)
            }),
            body,
            compared,
            work_digest,
            request_digest: work_digest,
            refers_to: None,
            payment: None,
            arrived: self.now(),
        }
    }

    /// The request as it was sent, but for a fresh key and the encodings that it accepts.
    fn outgoing(&self, http: &Parts, sent: Bytes, body: &Body, key: Option<&String>) -> Outgoing {
        let target = http.uri.path_and_query().map_or("/", |target| target.as_str());
        let mut outgoing = Outgoing {
            method: http.method.clone(),
            // Anything but a path, such as `*`, would become a part of the upstream's host.
            target: if target.starts_with('/') { target } else { "/" }.to_owned(),
            headers: with_readable_encodings(http.headers.clone()),
            body: sent,
            replaced_key: None,
        };
        let Some(key) = key else { return outgoing };
        let fresh = fresh_key();
        match &self.upstream.key_place {
            KeyPlace::Header(name) => {
                let fresh = if key.starts_with('"') { format!("\"{fresh}\"") } else { fresh };
                let fresh = HeaderValue::try_from(fresh).expect("a UUID fits in a header");
                let own = outgoing.headers.insert(name.clone(), fresh);
                outgoing.replaced_key = own.map(|own| (name.clone(), own));
            }
            KeyPlace::Member(path) => {
                if let Some(rewritten) = body.with_member(path, &fresh) {
                    outgoing.headers.remove(CONTENT_ENCODING);
                    outgoing.body = rewritten;
                }
            }
        }
        outgoing
    }
}

fn text_of(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

fn has_live_credential(http: &Parts, body: &Body) -> bool {
    let headers = http.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    // The parsed body has its escapes read, and the bytes have what a repeated member hides.
    let values = body.value().unwrap_or_default().to_string();
    let target = http.uri.to_string();
    secrets::has_live_credential(headers, &[target.as_bytes(), values.as_bytes(), &body.bytes])
}

/// Ids are learned from answers, so the upstream must not compress one in a way that hides them.
fn with_readable_encodings(mut headers: HeaderMap) -> HeaderMap {
    let accepted = Vec::from_iter(headers.get_all(ACCEPT_ENCODING).iter().map(text_of));
    headers.remove(ACCEPT_ENCODING);
    let readable = accepted.iter().flat_map(|list| list.split(',')).map(str::trim);
    let readable = readable.filter(|item| ENCODINGS.iter().any(|name| item.starts_with(name)));
    if let Ok(readable) = HeaderValue::try_from(Vec::from_iter(readable).join(", "))
        && !readable.is_empty()
    {
        headers.insert(ACCEPT_ENCODING, readable);
    }
    headers
}

fn as_member(body: Value) -> Object {
    Object::from_iter([("(body)".to_owned(), body)])
}

/// The part of a request that a retry must repeat: its body's members, and its query's as `?name`.
fn compared(upstream: &Upstream, query: &str, body: &Body) -> Value {
    let Upstream { compare, ignore, .. } = upstream;
    let is_ignored = |path: &str| ignore.iter().any(|ignored| is_within(path, ignored));
    let is_compared = |path: &str| {
        let is_related = |listed: &str| is_within(path, listed) || is_within(listed, path);
        !is_ignored(path) && (compare.is_empty() || compare.iter().any(|name| is_related(name)))
    };
    let mut body = body.value();
    body.iter_mut().for_each(|body| prune(body, &mut String::new(), &is_compared));
    let mut members = match body {
        Some(Value::Object(members)) => members,
        other => other.map(as_member).unwrap_or_default(),
    };
    let parameters = body::form(query.as_bytes());
    let parameters = parameters.unwrap_or_else(|| as_member(body::stand_in(digest(query)).into()));
    let parameters = parameters.into_iter().map(|(name, value)| (format!("?{name}"), value));
    members.extend(parameters.filter(|(name, _)| !is_ignored(name)));
    members.into()
}

/// `metadata.order` and the form's `metadata[order]` are both within `metadata`.
fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Keeps the members whose dotted paths are wanted. The items of an array share its path.
fn prune(value: &mut Value, path: &mut String, is_wanted: &impl Fn(&str) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| prune(item, path, is_wanted)),
        Value::Object(members) => members.retain(|name, member| {
            let outer = path.len();
            path.extend([if outer == 0 { "" } else { "." }, name]);
            let is_kept = is_wanted(path);
            prune(member, path, is_wanted);
            path.truncate(outer);
            is_kept
        }),
        _ => {}
    }
}
