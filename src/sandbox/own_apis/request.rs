//! A call to one of semel's own routes, as the history records it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::OwnApi;
use crate::accounts::Actor;
use crate::history::{Key, Moment, Purpose, Request};
use crate::value::id::{AuthorizationId, Id};
use crate::value::{Object, digest};

impl OwnApi<'_> {
    pub(super) fn request(&self, actor: Actor, arrived: Moment) -> Request {
        let Self { call, secrets, .. } = self;
        let route = &call.route;
        let path = call.path();
        let bytes = call.bytes();
        let body = call.json().ok();
        let compared = body.map(|body| route.compared(body));

        let target = (actor, route.method, &path, call.request.query_string());
        let digest_with = |part: Option<&Object>| digest((target, part.ok_or(&bytes)));
        let key = route.keying.zip(call.request.headers().get("idempotency-key"));
        let key = key.map(|(keying, sent)| {
            let sent = String::from_utf8_lossy(sent.as_bytes());
            Key::new(&sent, keying.dialect, digest(keying.dialect.tag), |key| secrets.redact(key))
        });
        let named_in_body = body.and_then(|body| body.get("authorization_id")?.as_str());
        let refers_to = path.split('/').chain(named_in_body).find_map(AuthorizationId::parse);
        let shown = |mut value: Value| {
            secrets.redact_json(&mut value);
            Arc::from(value.to_string())
        };
        Request {
            id: call.id,
            upstream: None,
            caller: digest(actor),
            method: route.method.to_owned(),
            path: secrets.redact(&path),
            optional_prefix: route.optional_prefix(),
            route: route.path.to_owned(),
            purpose: self.purpose(),
            key,
            body: (!bytes.is_empty()).then(|| match body {
                Some(body) => shown(body.clone().into()),
                None => shown(secrets.redact_prose(&String::from_utf8_lossy(&bytes)).into()),
            }),
            work: digest_with(self.order_reference().as_ref().or(compared.as_deref())),
            whole: digest_with(body),
            compared: compared.map(Cow::into_owned).map(Value::from).map(shown),
            refers_to: refers_to.map(|id| id.to_string()),
            arrived,
        }
    }

    pub(super) fn purpose(&self) -> Purpose {
        let mode = || self.call.json().ok()?.get("mode")?.as_str();
        match self.call.route.operation_id() {
            _ if !self.call.route.is_write() => Purpose::Read,
            "make_quote" => Purpose::Preview,
            "authorize" if mode() == Some("dry_run") => Purpose::Preview,
            "authorize" | "execute_transaction" | "pay_merchant" | "buy_service" => Purpose::Ask,
            "report_outcome" => Purpose::Report,
            _ => Purpose::Write,
        }
    }

    pub(super) fn places_an_order(&self) -> bool {
        self.call.route.operation_id() == "place_order"
    }

    /// Two placements with one `externalRef` are the same work, whatever else they say.
    fn order_reference(&self) -> Option<Object> {
        let (name, reference) = self.call.json().ok()?.get_key_value("externalRef")?;
        (self.places_an_order() && reference.is_string())
            .then(|| Object::from_iter([(name.clone(), reference.clone())]))
    }
}
