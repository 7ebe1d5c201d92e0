//! The way of one request through a proxy: it is replayed, refused, or forwarded and then stored.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use hyper::header::{LOCATION, RETRY_AFTER, SET_COOKIE};

use super::answer::Answer;
use super::body::Body;
use super::incoming::Incoming;
use super::keys::{Keys, Lookup};
use super::problem::Problem;
use super::{Proxy, ids};
use crate::check::RequestKind;
use crate::check::history::{Committed, Delivery, Handling, Moment, Refusal, RefusalKind, is_done};
use crate::check::recorder::{Break, Connection, Handler, InjectedError, Processed};
use crate::value::text::one_line;
use crate::value::{KeyResult, Phase, Secrets};

/// How much of an error's body is searched for secrets, and how much of that is kept.
const READ_ERROR_BYTES: usize = 8 << 10;
const KEPT_ERROR_CHARACTERS: usize = 300;

impl Proxy {
    /// Gives the answer, and how a fault wants the connection broken in its place.
    pub(super) async fn answer(
        &self,
        request: hyper::Request<hyper::body::Incoming>,
        connection: Arc<dyn Connection>,
    ) -> (Answer, Option<Break>) {
        let Some(incoming) = self.receive(request).await else {
            return (Answer { status: 408, ..Answer::default() }, None);
        };
        let request = incoming.request.clone();
        let keys = self.keys.lock().clone();
        let forward = Forward { proxy: self, incoming, keys, result: KeyResult::Refused.into() };
        let (answer, broken) = self.recorder.intercept(request.clone(), connection, &forward).await;
        log::info!(
            method:% = request.method,
            path:% = format_args!("{:.200}", request.path),
            upstream:% = self.upstream.name,
            status = answer.status,
            result = forward.result.get().word(),
            request_id:% = request.id;
            "request"
        );
        (answer, broken)
    }
}

struct Forward<'a> {
    proxy: &'a Proxy,
    incoming: Incoming,
    /// The proxy's keys as the request arrived.
    keys: Arc<Keys>,
    result: Cell<KeyResult>,
}

impl Handler for Forward<'_> {
    type Answer = Answer;

    async fn process(
        &self,
        pause: impl AsyncFnMut(Phase) -> Result<(), InjectedError>,
    ) -> Processed<Answer> {
        let (upstream, request) = (&self.proxy.upstream, &self.incoming.request);
        let (answer, handling) = self.answer(pause).await.unwrap_or_else(|problem| {
            let answer = problem.answer(upstream.dialect, request.id);
            let is_about_the_key = matches!(problem, Problem::ReusedKey | Problem::MalformedKey);
            let error = is_about_the_key.then(|| self.error_in(&answer.body));
            let handling = Handling { error, ..problem.handling(answer.status) };
            (answer, handling)
        });
        self.result.set(handling.result);
        Processed { is_done: self.is_done(&answer), answer, handling }
    }

    fn error(&self, error: InjectedError) -> Answer {
        let dialect = self.proxy.upstream.dialect;
        let answer = Problem::Injected(error).answer(dialect, self.incoming.request.id);
        let is_replay = error.is_stored && self.result.get() == KeyResult::Replay;
        answer.with_headers(if is_replay { dialect.replay_headers } else { &[] })
    }

    fn delivery(answer: &Answer) -> Delivery {
        let wait =
            answer.headers.get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
        Delivery::Sent { status: answer.status, retry_after_seconds: wait }
    }

    fn now(&self) -> Moment {
        self.proxy.now()
    }
}

impl Forward<'_> {
    async fn answer(
        &self,
        mut pause: impl AsyncFnMut(Phase) -> Result<(), InjectedError>,
    ) -> Result<(Answer, Handling), Problem> {
        let Self { proxy, incoming: Incoming { request, key, outgoing, .. }, keys, .. } = self;
        let dialect = proxy.upstream.dialect;
        let mut pause = async |phase| {
            pause(phase).await.map_err(Problem::Injected)?;
            // A request that was held while the keys were forgotten belongs to the test before.
            let is_current = Arc::ptr_eq(keys, &proxy.keys.lock());
            if is_current { Ok(()) } else { Err(Problem::Injected(InjectedError::UNAVAILABLE)) }
        };

        let outgoing = outgoing.clone().map_err(Problem::Proxy)?;
        pause(Phase::Before).await?;
        let claim = match key.clone()?.map(|key| keys.begin(key, request.request_digest)) {
            None => None,
            Some(lookup) => match lookup? {
                Lookup::First(claim) => Some(claim),
                Lookup::Replay(answer) => {
                    let handling = self.handling(&answer, KeyResult::Replay);
                    return Ok((answer.with_headers(dialect.replay_headers), handling));
                }
            },
        };
        pause(Phase::InFlight).await?;

        let started = Instant::now();
        let answer = proxy.client.send(outgoing).await.map_err(Problem::Proxy)?;
        let handling = Handling {
            upstream_took: started.elapsed(),
            committed: match request.method.as_str() {
                _ if !self.is_done(&answer) || request.kind == RequestKind::Read => {
                    Committed::Nothing
                }
                "PUT" | "DELETE" => Committed::Change,
                _ => Committed::Creation,
            },
            ..self.handling(&answer, KeyResult::Fresh)
        };
        if let Some(claim) = claim.filter(|_| !dialect.unstored_statuses.contains(&answer.status)) {
            claim.finish(answer.clone()).map_err(Problem::Proxy)?;
        }
        Ok((answer, handling))
    }

    fn is_done(&self, answer: &Answer) -> bool {
        is_done(&self.incoming.request.method, answer.status)
    }

    /// What the history records of an upstream's own answer.
    fn handling(&self, answer: &Answer, result: KeyResult) -> Handling {
        let recorder = &self.proxy.recorder;
        let secrets = &recorder.secrets;
        let text_of = |name| answer.headers.get_all(name).iter().filter_map(|v| v.to_str().ok());
        text_of(SET_COOKIE).for_each(|cookie| secrets.remember_header("set-cookie", cookie));
        let location = text_of(LOCATION).next();
        let body = Body::read(&answer.headers, &answer.body);
        let error = (answer.status >= 400).then(|| self.error_in(&body.bytes));
        let mut body = body.into_values();
        match &mut body {
            // What an error says under `token` or `password` is a message, and is not remembered.
            Some(body) if error.is_some() => Secrets::default().redact_json(body),
            Some(body) => {
                self.incoming.sender.note_tokens_in(body, &recorder.tokens);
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
            && location.is_some_and(|to| to.starts_with(&self.proxy.origin) || !to.contains("//"));
        let is_refusal = !self.is_done(answer) && !is_sent_on;
        let refusal = is_refusal.then_some(Refusal { kind: RefusalKind::Unknown, code: None });
        let result =
            if is_refusal && result == KeyResult::Fresh { KeyResult::Refused } else { result };
        let subject = body.as_ref().and_then(|body| ids::text_of(body.get("id")?));
        let subject = subject.map(|id| secrets.redact(&id)).or(made);
        Handling { refusal, subject, ids, error, ..Handling::new(answer.status, result) }
    }

    /// The start of an error's body, on one line and without secrets.
    fn error_in(&self, body: &[u8]) -> String {
        let text = String::from_utf8_lossy(&body[..body.len().min(READ_ERROR_BYTES)]);
        let text = self.proxy.recorder.secrets.redact(&one_line(&text));
        format!("{text:.KEPT_ERROR_CHARACTERS$}")
    }
}
