//! The answers that a proxy gives by itself, in its upstream's words: refusals and replays.

use std::sync::atomic::Ordering::SeqCst;

use super::answer::Answer;
use super::body::Body;
use super::incoming::Incoming;
use super::problem::Problem;
use super::{Backend, Upstream};
use crate::check::provider::{Canned, KeyRule};

impl Incoming<'_> {
    pub fn refuse(&self, problem: &Problem) -> Answer {
        let Upstream { provider, speaks_xml, .. } = &self.site.proxy.upstream;
        problem.answer(provider, self.request.id, self.expects_xml || speaks_xml.load(SeqCst))
    }

    /// A stored error keeps its status and its body, whatever the API does to other replays.
    pub fn as_a_replay(&self, first: Answer) -> Answer {
        let Some(KeyRule { replay, .. }) = self.key_rule else { return first };
        let mut scope = self.scope.clone();
        if !self.is_done(&first) {
            let headers = Canned { headers: replay.headers.clone(), ..Canned::default() };
            return first.with(&headers, &scope);
        }
        let answer = Body::read(&first.headers, &first.body).nested();
        // Some providers put an object inside a field that is named after its kind.
        let inner =
            answer.as_object().filter(|fields| fields.len() == 1).and_then(|f| f.values().next());
        let made = inner.filter(|inner| inner.is_object()).unwrap_or(&answer);
        let latest = match (&self.site.proxy.backend, made["id"].as_str()) {
            (Backend::Stub(stub), Some(id)) => stub.latest(id),
            _ => None,
        };
        scope.insert("latest".into(), latest.unwrap_or_else(|| made.clone()));
        scope.insert("answer".into(), answer);
        first.with(replay, &scope)
    }
}
