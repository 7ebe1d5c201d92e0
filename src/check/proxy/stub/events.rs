//! Makes the events that a request at the stub has caused, if the run has a webhook for them.

use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use super::call::{Call, Halt};
use crate::check::RequestKind;
use crate::check::provider::EVENT;
use crate::check::proxy::Proxy;
use crate::check::proxy::answer::Answer;
use crate::check::proxy::incoming::Incoming;
use crate::check::recorder::Event;
use crate::value::{Timestamp, json};

impl Call<'_> {
    pub(super) fn announce_events(&mut self, to: &Incoming, answer: &Answer) -> Result<(), Halt> {
        let Proxy { recorder, upstream, .. } = &*to.site.proxy;
        let wanted = self.provider.webhook.as_ref().filter(|_| recorder.wants_events.load(SeqCst));
        let Some(form) = wanted else { return Ok(()) };
        let is_an_effect = to.request.kind == RequestKind::Write && to.is_done(answer);
        if form.on_each_effect && is_an_effect && self.events.is_empty() {
            let object = json::value_in(&answer.body).unwrap_or(json!({}));
            self.events.push((self.usual_type(&object), object));
        }
        if !self.events.is_empty() {
            // A program may put events in order by their seconds, as a real customer is slower.
            let now = Timestamp::wall().max(self.store.last_events.plus_seconds(1));
            self.store.last_events = now;
            self.scope.insert("now".into(), now.seconds().into());
            self.scope.insert("time".into(), now.to_string().into());
        }
        for (name, object) in std::mem::take(&mut self.events) {
            self.scope.insert("type".into(), name.as_str().into());
            self.scope.insert("object".into(), object);
            self.make(EVENT, json!({}))?;
            let named = ["type", "object", "origin", EVENT];
            let scope = named.map(|name| (name.to_owned(), self.scope[name].clone()));
            recorder.announce(&Event {
                upstream: upstream.name.clone(),
                provider: upstream.provider.clone(),
                name,
                scope: scope.into_iter().collect(),
                cause: to.request.id,
            });
        }
        Ok(())
    }

    /// Such as `payment.created` for `POST /payments`, and `payment.updated` for `PUT /payments/7`.
    fn usual_type(&self, object: &Value) -> String {
        let mut segments = self.path.trim_end_matches('/').rsplit('/');
        let last = segments.next().unwrap_or_default();
        let is_new = self.method == "POST" && object["id"].as_str() != Some(last);
        let plural = if is_new { last } else { segments.next().unwrap_or_default() };
        let change = match self.method {
            _ if is_new => "created",
            "DELETE" => "deleted",
            _ => "updated",
        };
        format!("{:.80}.{change}", plural.strip_suffix('s').unwrap_or(plural))
    }
}
