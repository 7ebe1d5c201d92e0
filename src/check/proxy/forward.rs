//! The way of one request through a proxy: it is replayed, refused, or forwarded and then stored.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use hyper::header::{CONTENT_TYPE, RETRY_AFTER};

use super::answer::Answer;
use super::client::Outgoing;
use super::incoming::Incoming;
use super::key_place::text_of;
use super::keys::{Keys, Lookup};
use super::problem::Problem;
use super::{Backend, Site, Upstream, links};
use crate::check::RequestKind;
use crate::check::history::{Committed, Delivery, Handling, Moment, ProxyError};
use crate::check::recorder::{Break, Connection, Handler, InjectedError, Processed};
use crate::value::{KeyResult, Phase};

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
        let forward = Forward { incoming, keys, result: KeyResult::Refused.into() };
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
            let answer = self.incoming.refuse(&problem);
            let is_about_the_key = matches!(problem, Problem::ReusedKey | Problem::MalformedKey);
            let error = is_about_the_key.then(|| self.incoming.error_in(&answer.body));
            let handling = Handling { error, ..problem.handling(answer.status) };
            (answer, handling)
        });
        self.result.set(handling.result);
        // Some APIs word a replay as an error.
        let is_replayed = handling.result == KeyResult::Replay && handling.refusal.is_none();
        let is_done = self.incoming.is_done(&answer) || (is_replayed && answer.status >= 400);
        Processed { is_done, answer, handling }
    }

    fn error(&self, error: InjectedError) -> Answer {
        let answer = self.incoming.refuse(&Problem::Injected(error));
        let is_replay = error.is_stored && self.result.get() == KeyResult::Replay;
        if is_replay { self.incoming.as_a_replay(answer) } else { answer }
    }

    fn delivery(answer: &Answer) -> Delivery {
        let wait =
            answer.headers.get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
        Delivery::Sent { status: answer.status, retry_after_seconds: wait }
    }

    fn now(&self) -> Moment {
        self.incoming.site.proxy.now()
    }
}

impl Forward<'_> {
    async fn answer(
        &self,
        mut pause: impl AsyncFnMut(Phase) -> Result<(), InjectedError>,
    ) -> Result<(Answer, Handling), Problem> {
        let Self { incoming, keys, .. } = self;
        let Incoming { site: Site { proxy, .. }, request, key, key_rule, outgoing, .. } = incoming;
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
                    let handling = self.incoming.handling(&answer, KeyResult::Replay);
                    let answer = self.incoming.as_a_replay(answer);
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
                _ if !self.incoming.is_done(&answer) || request.kind == RequestKind::Read => {
                    Committed::Nothing
                }
                "PUT" | "DELETE" => Committed::Change,
                _ => Committed::Creation,
            },
            ..self.incoming.handling(&answer, KeyResult::Fresh)
        };
        let is_stored = key_rule.is_some_and(|rule| rule.stores(answer.status));
        if let Some(claim) = claim.filter(|_| is_stored) {
            claim.finish(answer.clone()).map_err(Problem::Proxy)?;
        }
        Ok((answer, handling))
    }

    async fn send_on(&self, outgoing: Outgoing) -> Result<Answer, ProxyError> {
        let incoming @ Incoming { site: Site { proxy, origin, is_captured, .. }, .. } =
            &self.incoming;
        let Upstream { address, speaks_xml, .. } = &proxy.upstream;
        let answer = match &proxy.backend {
            Backend::Stub(stub) => stub.answer(incoming)?,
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
}
