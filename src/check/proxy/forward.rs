//! The way of one request through a proxy: it is replayed, refused, or forwarded and then stored.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use hyper::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, SET_COOKIE};

use super::answer::Answer;
use super::body::Body;
use super::client::Outgoing;
use super::incoming::Incoming;
use super::key_place::text_of;
use super::keys::{Keys, Lookup};
use super::problem::Problem;
use super::{Backend, Proxy, Site, Upstream, ids, links};
use crate::check::RequestKind;
use crate::check::history::{
    Committed, Delivery, Handling, Moment, ProxyError, Refusal, RefusalKind, is_done,
};
use crate::check::provider::{Canned, KeyRule, Provider};
use crate::check::recorder::{Break, Connection, Handler, InjectedError, Processed};
use crate::value::text::one_line;
use crate::value::{KeyResult, Phase, Secrets};

/// How much of an error's body is searched for secrets, and how much of that is kept.
const READ_ERROR_BYTES: usize = 8 << 10;
const KEPT_ERROR_CHARACTERS: usize = 300;

impl Site {
    /// Gives the answer, and how a fault wants the connection broken in its place.
    pub(super) async fn answer(
        &self,
        request: hyper::Request<hyper::body::Incoming>,
        connection: Arc<dyn Connection>,
    ) -> (Answer, Option<Break>) {
        let Some(incoming) = self.receive(request).await else {
            return (Answer::empty(408), None);
        };
        let request = incoming.request.clone();
        let keys = self.proxy.keys.lock().clone();
        let forward = Forward { site: self, incoming, keys, result: KeyResult::Refused.into() };
        let recorder = &self.proxy.recorder;
        let (answer, broken) = recorder.intercept(request.clone(), connection, &forward).await;
        log::info!(
            method:% = request.method,
            path:% = format_args!("{:.200}", request.path),
            upstream:% = self.name,
            status = answer.status,
            result = forward.result.get().word(),
            request_id:% = request.id;
            "request"
        );
        (answer, broken)
    }
}

struct Forward<'a> {
    site: &'a Site,
    incoming: Incoming<'a>,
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
        let (answer, handling) = self.answer(pause).await.unwrap_or_else(|problem| {
            let answer = self.refuse(&problem);
            let is_about_the_key = matches!(problem, Problem::ReusedKey | Problem::MalformedKey);
            let error = is_about_the_key.then(|| self.error_in(&answer.body));
            let handling = Handling { error, ..problem.handling(answer.status) };
            (answer, handling)
        });
        self.result.set(handling.result);
        // Some APIs word a replay as an error.
        let is_replayed = handling.result == KeyResult::Replay && handling.refusal.is_none();
        let is_done = self.is_done(&answer) || (is_replayed && answer.status >= 400);
        Processed { is_done, answer, handling }
    }

    fn error(&self, error: InjectedError) -> Answer {
        let answer = self.refuse(&Problem::Injected(error));
        let is_replay = error.is_stored && self.result.get() == KeyResult::Replay;
        if is_replay { self.as_a_replay(answer) } else { answer }
    }

    fn delivery(answer: &Answer) -> Delivery {
        let wait =
            answer.headers.get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
        Delivery::Sent { status: answer.status, retry_after_seconds: wait }
    }

    fn now(&self) -> Moment {
        self.site.proxy.now()
    }
}

impl Forward<'_> {
    async fn answer(
        &self,
        mut pause: impl AsyncFnMut(Phase) -> Result<(), InjectedError>,
    ) -> Result<(Answer, Handling), Problem> {
        let Self { site: Site { proxy, .. }, incoming, keys, .. } = self;
        let Incoming { request, key, key_rule, outgoing, .. } = incoming;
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
                    let answer = self.as_a_replay(answer);
                    let status = answer.status;
                    return Ok((answer, Handling { status, ..handling }));
                }
            },
        };
        pause(Phase::InFlight).await?;

        let started = Instant::now();
        let answer = self.send_on(outgoing).await.map_err(Problem::Proxy)?;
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
        if let Some(claim) =
            claim.filter(|_| key_rule.is_some_and(|rule| rule.stores(answer.status)))
        {
            claim.finish(answer.clone()).map_err(Problem::Proxy)?;
        }
        Ok((answer, handling))
    }

    async fn send_on(&self, outgoing: Outgoing) -> Result<Answer, ProxyError> {
        let (Site { proxy, origin, is_captured, .. }, incoming) = (self.site, &self.incoming);
        let Upstream { address, provider, speaks_xml, .. } = &proxy.upstream;
        let answer = match &proxy.backend {
            Backend::Stub(stub) => {
                let route = (&*incoming.request.method, &*incoming.path);
                stub.answer(provider, route, incoming.sender.chosen, incoming.scope.clone())?
            }
            Backend::Server(client) => {
                // Any other client has been given the path of the upstream's URL, and sends it.
                let base = if *is_captured { Some(address.to_string()) } else { address.origin() };
                let base = base.unwrap_or_default();
                links::lead_back(client.send(&base, outgoing).await?, &base, origin)
            }
        };
        let media_type = answer.headers.get(CONTENT_TYPE).filter(|_| answer.status < 400);
        if let Some(media_type) = media_type.map(text_of) {
            speaks_xml.store(media_type.contains("xml") && !media_type.contains("html"), SeqCst);
        }
        Ok(answer)
    }

    /// A provider's own errors stand. Those of the IETF's draft give way to the API's media type.
    fn refuse(&self, problem: &Problem) -> Answer {
        let Upstream { provider, speaks_xml, .. } = &self.site.proxy.upstream;
        let is_xml = self.incoming.expects_xml || speaks_xml.load(SeqCst);
        let has_own_errors = !Provider::of(provider.dialect).hosts.is_empty();
        problem.answer(provider, self.incoming.request.id, is_xml && !has_own_errors)
    }

    /// A stored error keeps its status and its body, whatever the API does to other replays.
    fn as_a_replay(&self, first: Answer) -> Answer {
        let Some(KeyRule { replay, .. }) = self.incoming.key_rule else { return first };
        let mut scope = self.incoming.scope.clone();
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

    fn is_done(&self, answer: &Answer) -> bool {
        is_done(&self.incoming.request.method, answer.status)
    }

    /// What the history records of an upstream's own answer.
    fn handling(&self, answer: &Answer, result: KeyResult) -> Handling {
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
    fn error_in(&self, body: &[u8]) -> String {
        let text = String::from_utf8_lossy(&body[..body.len().min(READ_ERROR_BYTES)]);
        let text = self.site.proxy.recorder.secrets.redact(&one_line(&text));
        format!("{text:.KEPT_ERROR_CHARACTERS$}")
    }
}
