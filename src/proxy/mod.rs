//! A reverse proxy that plays the idempotency layer in front of an *upstream*: any HTTP API, or a
//! mock of one.
//!
//! Only the first request under a key is forwarded, and under a fresh key, so that runs never
//! replay each other on an upstream that remembers keys. Replays and refusals come from here, in
//! the upstream's dialect. The proxy knows of no fault: it only stops at each [`Phase`].

mod body;
mod client;
mod effects;
mod ids;
mod incoming;
mod keys;
mod upstream;

use std::sync::Arc;
use std::time::Instant;

use actix_web::http::header::{LOCATION, SET_COOKIE};

pub use body::form;
pub use effects::{effective_writes, effects};
pub use ids::{Ids, ids_in};
pub use incoming::Incoming;
pub use keys::Keys;
pub use upstream::{Address, DialectName, RoutePattern, Settings, Upstream};

use self::client::{Answer, Client};
use self::keys::Turn;
use crate::error::{Code, Error, Result};
use crate::history::{Committed, Handling, Obstacle, Purpose, Refusal, RefusalKind};
use crate::http::{Body, Reply};
use crate::idempotency::{KeyResult, Phase};
use crate::secrets::Secrets;
use crate::value::id::{self, RequestId, UpstreamId};

pub struct Proxy {
    pub id: UpstreamId,
    pub upstream: Upstream,
    /// The proxy's own scheme, host and port.
    origin: String,
    client: Client,
    secrets: Arc<Secrets>,
}

/// Why a request was not answered as the upstream would answer it.
enum Stop {
    /// By the rules on keys, or by whoever stopped it at a phase.
    Refused(Error),
    Obstacle(Obstacle),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Obstacle> for Stop {
    fn from(obstacle: Obstacle) -> Self {
        Self::Obstacle(obstacle)
    }
}

impl Proxy {
    pub fn new(upstream: Upstream, origin: String, secrets: Arc<Secrets>) -> Self {
        let client = Client::new(&upstream, &origin);
        Self { id: UpstreamId(id::next()), upstream, origin, client, secrets }
    }

    /// What a client uses in place of the upstream's URL.
    pub fn url(&self) -> String {
        format!("{}{}", self.origin, self.upstream.address.base_path())
    }

    /// Answers a request. `pause` is awaited before the key is claimed and again after; its error
    /// ends the request there and frees the key.
    pub async fn process(
        &self,
        incoming: &Incoming,
        keys: &Keys,
        pause: impl AsyncFnMut(Phase) -> Result<()>,
    ) -> (Reply, Handling) {
        let id = incoming.request.id;
        let (reply, obstacle) = match self.answer(incoming, keys, pause).await {
            Ok(answered) => return answered,
            Err(Stop::Refused(error)) => (self.error(error, id), None),
            Err(Stop::Obstacle(obstacle)) => {
                (Reply::error(error_for(&obstacle), id), Some(obstacle))
            }
        };
        let refusal = reply.error.map(|code| Refusal::of(code, Some(self.upstream.dialect)));
        let handling = Handling { refusal, obstacle, ..Handling::new(reply.status, reply.result) };
        (reply, handling)
    }

    /// An error, as the upstream would word it.
    pub fn error(&self, error: Error, id: RequestId) -> Reply {
        let Some((media_type, answer)) = self.upstream.dialect.error_answer(error.code) else {
            return Reply::error(error, id);
        };
        let reply = Reply {
            status: answer.status,
            result: KeyResult::of_error(error.code),
            error: Some(error.code),
            ..Reply::media(media_type, answer.body).with_headers(answer.headers)
        };
        match error.named_wait_seconds() {
            Some(seconds) => reply.with_header("retry-after", seconds),
            None => reply,
        }
    }

    async fn answer(
        &self,
        incoming: &Incoming,
        keys: &Keys,
        mut pause: impl AsyncFnMut(Phase) -> Result<()>,
    ) -> Result<(Reply, Handling), Stop> {
        let dialect = self.upstream.dialect;
        let outgoing = incoming.outgoing.clone()?;
        pause(Phase::Before).await?;
        let claim = match incoming.key.clone()? {
            None => None,
            Some(key) => match keys.begin(key, incoming.request.whole, dialect)? {
                Turn::First(claim) => Some(claim),
                Turn::Replay(answer) => {
                    let handling = self.handling(&answer, KeyResult::Replay);
                    return Ok((reply(&answer).marked_as_replay(dialect), handling));
                }
            },
        };
        pause(Phase::InFlight).await?;

        let started = Instant::now();
        let answer = self.client.send(outgoing).await?;
        let is_done = is_done(answer.status);
        let handling = Handling {
            upstream_took: started.elapsed(),
            committed: match incoming.request.method.as_str() {
                _ if !is_done || incoming.request.purpose == Purpose::Read => Committed::Nothing,
                "PUT" | "DELETE" => Committed::Change,
                _ => Committed::Creation,
            },
            ..self.handling(&answer, KeyResult::Fresh)
        };
        if let Some(claim) = claim
            && (answer.status < 400 || (dialect.stores_error)(answer.status))
        {
            claim.finish(answer.clone())?;
        }
        Ok((reply(&answer), handling))
    }

    fn handling(&self, answer: &Answer, result: KeyResult) -> Handling {
        let text_of = |name| answer.headers.get_all(name).filter_map(|value| value.to_str().ok());
        text_of(SET_COOKIE).for_each(|cookie| self.secrets.remember_header("set-cookie", cookie));
        let location = text_of(LOCATION).next();
        let body = body::answer_value(answer).map(|mut body| {
            self.secrets.redact_json(&mut body);
            body
        });
        let made = location.filter(|_| is_done(answer.status)).and_then(ids::last_segment);
        let made = made.map(|id| self.secrets.redact(id));
        let mut ids = body.as_ref().map(ids_in).unwrap_or_default();
        ids.extend(made.clone());

        // A client that follows such a redirect stays behind the proxy, so nothing is missed.
        let is_sent_on = matches!(answer.status, 307 | 308)
            && location.is_some_and(|to| to.starts_with(&self.origin) || !to.contains("//"));
        let is_refusal = !is_done(answer.status) && !is_sent_on;
        let refusal = is_refusal.then_some(Refusal { kind: RefusalKind::Unknown, code: None });
        let result =
            if is_refusal && result == KeyResult::Fresh { KeyResult::Refused } else { result };
        let subject = body.as_ref().and_then(|body| ids::text_of(body.get("id")?)).or(made);
        Handling { refusal, subject, ids, ..Handling::new(answer.status, result) }
    }
}

/// Whether an upstream's answer says that the request was carried out. A 303 points to the result.
pub fn is_done(status: u16) -> bool {
    matches!(status, 200..300 | 303)
}

fn error_for(obstacle: &Obstacle) -> Error {
    match obstacle {
        Obstacle::LiveCredential => {
            Code::Forbidden.because("semel never forwards a credential that looks live.")
        }
        Obstacle::Limit(problem) => {
            Code::PayloadTooLarge.because(format!("The request {problem}."))
        }
        Obstacle::Upstream(problem) => Code::BadGateway.because(format!("The upstream {problem}.")),
    }
}

fn reply(answer: &Answer) -> Reply {
    let headers = answer.headers.iter().map(|(name, value)| (name.clone(), value.clone()));
    let reply = Reply::new(answer.status, Body::Other(answer.body()));
    Reply { headers: headers.collect(), ..reply }
}
