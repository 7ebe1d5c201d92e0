//! One event, and the request that delivers it.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::HeaderMap;
use hyper::body::Bytes;
use ring::hmac;
use serde_json::Value;

use super::webhook::SECRET_PREFIX;
use crate::check::provider::{Encoding, WebhookForm};
use crate::check::proxy::{Answer, ids_in};
use crate::check::recorder::Event;
use crate::value::secrets::from_base64;
use crate::value::text::hex;
use crate::value::{RequestId, Timestamp, json};

pub enum Letter {
    FromAStub(Event),
    /// It is passed on as it is.
    FromAMock {
        headers: HeaderMap,
        body: Bytes,
    },
}

impl Letter {
    /// Its type, such as `charge.succeeded`.
    pub fn name(&self) -> String {
        match self {
            Self::FromAStub(event) => event.name.clone(),
            Self::FromAMock { .. } => {
                format!("{:.80}", self.contents()["type"].as_str().unwrap_or("of the mock"))
            }
        }
    }

    /// `None` for a mock's.
    pub fn upstream(&self) -> Option<&Arc<str>> {
        self.event().map(|event| &event.upstream)
    }

    pub fn cause(&self) -> Option<RequestId> {
        self.event().map(|event| event.cause)
    }

    pub fn event(&self) -> Option<&Event> {
        match self {
            Self::FromAStub(event) => Some(event),
            Self::FromAMock { .. } => None,
        }
    }

    pub fn form(&self) -> Option<&WebhookForm> {
        self.event()?.provider.webhook.as_ref()
    }

    pub fn ids(&self) -> Vec<String> {
        ids_in(&self.contents())
    }

    fn contents(&self) -> Value {
        match self {
            Self::FromAStub(event) => event.scope.clone().into(),
            Self::FromAMock { body, .. } => json::value_in(body).unwrap_or_default(),
        }
    }

    /// Each delivery is signed anew, since a signature may cover the time.
    pub fn request(&self, url: &str, secret: &str) -> (HeaderMap, Bytes) {
        let (event, form) = match (self, self.form()) {
            (Self::FromAStub(event), Some(form)) => (event, form),
            (Self::FromAMock { headers, body }, _) => return (headers.clone(), body.clone()),
            (Self::FromAStub(_), None) => return Default::default(),
        };
        let (mut scope, now) = (event.scope.clone(), Timestamp::wall());
        scope.insert("now".into(), now.seconds().into());
        scope.insert("time".into(), now.to_string().into());
        scope.insert("url".into(), url.into());
        let unsigned = Answer::default().with(&form.request, &scope);
        let Some(signed) = &form.signed else { return (unsigned.headers, unsigned.body) };
        scope.insert("body".into(), String::from_utf8_lossy(&unsigned.body).into());
        scope.insert("signature".into(), signature(form, secret, &signed.fill(&scope)).into());
        let Answer { headers, body, .. } = Answer::default().with(&form.request, &scope);
        // A signature that does not cover the body may stand in it.
        (headers, if signed.roots().contains(&"body") { unsigned.body } else { body })
    }
}

fn signature(form: &WebhookForm, secret: &str, signed: &str) -> String {
    let digits = secret.trim_start_matches(SECRET_PREFIX);
    let key = match form.secret {
        Some(Encoding::Hex) => from_hex(digits),
        Some(Encoding::Base64) => from_base64(digits),
        None => Some(secret.into()),
    };
    let key = hmac::Key::new(hmac::HMAC_SHA256, &key.unwrap_or_default());
    let tag = hmac::sign(&key, signed.as_bytes());
    match form.signature {
        Some(Encoding::Base64) => BASE64_STANDARD.encode(tag),
        _ => hex(tag.as_ref()),
    }
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let pairs = (0..digits.len()).step_by(2).map(|at| digits.get(at..at + 2));
    pairs.map(|pair| u8::from_str_radix(pair?, 16).ok()).collect()
}
