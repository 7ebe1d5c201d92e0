//! A request as it reaches a proxy: its record for the history, and what would be forwarded.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use hyper::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::accounts::Sender;
use super::body::{Body, ENCODINGS, MAX_MIB};
use super::client::Outgoing;
use super::dialect::WRITE_METHODS;
use super::key_place::text_of;
use super::problem::Problem;
use super::{Proxy, body, compared, ids, key_place};
use crate::check::history::{Key, KeyPlace, Keyless, ProxyError, without_the_present};
use crate::check::{Request, RequestKind};
use crate::value::{Digest, Object, RequestId, Timestamp, digest, id, secrets};

const BODY_DEADLINE: Duration = Duration::from_secs(10);

/// The history keeps only a digest of a longer body.
const MAX_KEPT_BYTES: usize = 16 << 10;

pub struct Incoming {
    pub request: Arc<Request>,
    pub sender: Sender,
    /// The id of its key, if it has one.
    pub key: Result<Option<Digest>, Problem>,
    pub outgoing: Result<Outgoing, ProxyError>,
}

/// A request's parts, once its key has been taken out of them.
struct Sent {
    http: Parts,
    query: Object,
    body: Body,
    sender: Sender,
    place: KeyPlace,
    /// Those that count. More than one is a mistake.
    keys: Vec<String>,
}

impl Proxy {
    /// Gives `None` if the client did not send its whole body, so that there is no request.
    pub(super) async fn receive(
        &self,
        http: hyper::Request<hyper::body::Incoming>,
    ) -> Option<Incoming> {
        let (http, payload) = http.into_parts();
        let reading = Limited::new(payload, MAX_MIB << 20).collect();
        let bytes = match tokio::time::timeout(BODY_DEADLINE, reading).await.ok()? {
            Ok(whole) => Ok(whole.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(ProxyError::Limit(format!("has a body of more than {MAX_MIB} MiB")))
            }
            Err(_) => return None,
        };
        let sent = self.read(http, bytes.as_ref().unwrap_or(&Bytes::new()));
        let request = self.record(&sent);
        let key = match &sent.keys[..] {
            [] => Ok(None),
            [key] if self.upstream.dialect.key_form.read(key).is_some() => Ok(request.key_id()),
            _ => Err(Problem::MalformedKey),
        };
        let outgoing = self.guard(&sent).and(bytes).map(|bytes| sent.outgoing(bytes));
        Some(Incoming { request: Arc::new(request), sender: sent.sender, key, outgoing })
    }

    fn read(&self, http: Parts, bytes: &Bytes) -> Sent {
        let mut body = Body::read(&http.headers, bytes);
        let mut query = compared::parameters(http.uri.query().unwrap_or_default());
        let sender = Sender::of(&http.headers, body.value().as_ref(), &self.recorder.tokens);
        let place = self.upstream.key_place.clone().unwrap_or_default();
        let keys = match self.takes_keys(&http) {
            true => key_place::take(&place, &http.headers, &mut query, &mut body),
            false => Vec::new(),
        };
        Sent { http, query, body, sender, place, keys }
    }

    fn takes_keys(&self, http: &Parts) -> bool {
        self.upstream.dialect.methods.contains(&http.method.as_str())
    }

    /// Refuses what could move real money.
    fn guard(&self, Sent { http, body, .. }: &Sent) -> Result<(), ProxyError> {
        let headers = http.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        if secrets::has_live_credential(headers, &[http.uri.to_string().as_bytes(), &body.bytes]) {
            Err(ProxyError::LiveCredential)
        } else if !body.is_readable && !self.upstream.address.is_loopback() {
            Err(ProxyError::Unreadable)
        } else {
            Ok(())
        }
    }

    fn record(&self, sent: &Sent) -> Request {
        let Sent { http, query, body, sender, place, keys } = sent;
        let (upstream, secrets) = (&self.upstream, &self.recorder.secrets);
        let dialect = upstream.dialect;
        for (name, value) in &http.headers {
            if !matches!(place, KeyPlace::Header(key_header) if name == key_header.as_str()) {
                secrets.remember_header(name.as_str(), &text_of(value));
            }
        }
        let method = http.method.as_str();
        let compared = compared::of(upstream, query.clone(), body);
        let target = (self.id, sender.chosen, method, http.uri.path());
        let request_digest = digest((target, &compared));
        let work_digest =
            digest((target, without_the_present(compared.clone(), Timestamp::wall())));
        let [compared, body] = [Some(compared), body.value()].map(|value| {
            let mut value = value?;
            secrets.redact_json(&mut value);
            let text = value.to_string();
            let stand_in =
                || Value::from(compared::as_member(body::stand_in(digest(&value)).into()));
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
        let space = digest((self.id, sender.id()));
        Request {
            id: RequestId(id::next()),
            upstream: Some(upstream.name.clone()),
            caller: sender.id(),
            method: method.to_owned(),
            route: ids::route_of(&path),
            path,
            optional_prefix: "".into(),
            kind,
            key: (keys.first()).map(|key| {
                Key::new(key, dialect.key_form, dialect.sdk_key_prefixes, space, secrets)
            }),
            keyless: (keys.is_empty() && kind != RequestKind::Read).then(|| self.keyless(sent)),
            body,
            compared,
            work_digest,
            request_digest,
            refers_to: None,
            payment: None,
            arrived: self.now(),
        }
    }

    fn keyless(&self, Sent { http, query, body, place, .. }: &Sent) -> Keyless {
        if !self.takes_keys(http) {
            let sent = http.headers.get("idempotency-key").map(text_of);
            let shown = |key: String| format!("{:.300}", self.recorder.secrets.redact(&key));
            return Keyless::Ignored { sent: sent.map(shown) };
        }
        // A user who has named the key's place has settled where the API looks.
        let lookalikes = match self.upstream.key_place {
            Some(_) => Vec::new(),
            None => key_place::lookalikes(&http.headers, query, body),
        };
        Keyless::NotSent { place: place.clone(), lookalikes }
    }
}

impl Sent {
    /// The request as it was sent, but for a fresh key and the encodings that it accepts.
    fn outgoing(&self, bytes: Bytes) -> Outgoing {
        let target = self.http.uri.path_and_query().map_or("/", |target| target.as_str());
        let mut outgoing = Outgoing {
            method: self.http.method.clone(),
            // Anything but a path, such as `*`, would become a part of the upstream's host.
            target: if target.starts_with('/') { target } else { "/" }.to_owned(),
            headers: with_readable_encodings(self.http.headers.clone()),
            body: bytes,
            replaced_key: None,
        };
        if let Some(key) = self.keys.first() {
            key_place::refresh(&self.place, key, &self.body, &mut outgoing);
        }
        outgoing
    }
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
