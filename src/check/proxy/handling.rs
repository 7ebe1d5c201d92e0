//! What the history records of an upstream's answer.

use hyper::header::{LOCATION, SET_COOKIE};

use super::answer::Answer;
use super::body::Body;
use super::incoming::Incoming;
use super::{Proxy, ids};
use crate::check::history::{Handling, Refusal, RefusalKind, is_done};
use crate::value::text::one_line;
use crate::value::{KeyResult, Secrets};

/// How much of an error's body is searched for secrets, and how much of that is kept.
const READ_ERROR_BYTES: usize = 8 << 10;
const KEPT_ERROR_CHARACTERS: usize = 300;

impl Incoming<'_> {
    pub fn is_done(&self, answer: &Answer) -> bool {
        is_done(&self.request.method, answer.status)
    }

    pub fn handling(&self, answer: &Answer, result: KeyResult) -> Handling {
        let Proxy { recorder, upstream, .. } = &*self.site.proxy;
        let secrets = &recorder.secrets;
        let values_of = |name| answer.headers.get_all(name).iter().filter_map(|v| v.to_str().ok());
        values_of(SET_COOKIE).for_each(|cookie| secrets.remember_header("set-cookie", cookie));
        let location = values_of(LOCATION).next();
        let body = Body::read(&answer.headers, &answer.body);
        let error = (answer.status >= 400).then(|| self.error_in(&body.bytes));
        let mut body = body.into_values();
        let amount = body.as_ref().and_then(|body| upstream.provider.amount_in(body));
        match &mut body {
            // What an error says under `token` or `password` is a message, and is not remembered.
            Some(body) if error.is_some() => Secrets::default().redact_json(body),
            Some(body) => {
                self.sender.note_tokens_in(body, &recorder.tokens);
                secrets.redact_json(body);
            }
            None => {}
        }
        let made = location.filter(|_| self.is_done(answer)).and_then(ids::last_segment);
        let made = made.map(|id| secrets.redact(id));
        let mut ids = body.as_ref().map(ids::ids_in).unwrap_or_default();
        ids.extend(made.clone());

        // A client that follows such a redirect stays behind the proxy, so nothing is missed.
        let is_sent_on = matches!(answer.status, 307 | 308)
            && location.is_some_and(|to| {
                self.site.is_captured || to.starts_with(&self.site.origin) || !to.contains("//")
            });
        let is_refusal = !self.is_done(answer) && !is_sent_on;
        let refusal = is_refusal.then_some(Refusal { kind: RefusalKind::Unknown, code: None });
        let result =
            if is_refusal && result == KeyResult::Fresh { KeyResult::Refused } else { result };
        let subject = body.as_ref().and_then(|body| ids::text_of(body.get("id")?));
        let subject = subject.map(|id| secrets.redact(&id)).or(made);
        let (is_a_guess, rest) = (answer.is_a_guess, Handling::new(answer.status, result));
        Handling { refusal, subject, ids, amount, is_a_guess, error, ..rest }
    }

    /// The start of an error's body, on one line and without secrets.
    pub fn error_in(&self, body: &[u8]) -> String {
        let text = String::from_utf8_lossy(&body[..body.len().min(READ_ERROR_BYTES)]);
        let text = self.site.proxy.recorder.secrets.redact(&one_line(&text));
        format!("{text:.KEPT_ERROR_CHARACTERS$}")
    }
}
