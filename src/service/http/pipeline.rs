//! The way of a request, in the order of its checks: credential, role, rate limit, key form, body,
//! missing key, replay or claim, and only then the handler.

use std::rc::Rc;
use std::sync::Arc;

use actix_web::web::Payload;
use actix_web::{HttpRequest, HttpResponse, dev};

use super::gated::gated;
use super::{Arrival, Call, Context, Drain, Hook, Host, Reply, Route, Running, api_key, body};
use crate::service::accounts::Identity;
use crate::service::idempotency::{Attempt, Resolution};
use crate::service::metrics::Metrics;
use crate::service::{Code, Error, Result};
use crate::value::{Phase, RequestId};

impl Host for Context {
    fn drain(&self) -> &Drain {
        &self.drain
    }

    fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    async fn respond(
        self: Arc<Self>,
        at_path: Arc<[Arc<Route>]>,
        request: HttpRequest,
        payload: Payload,
    ) -> HttpResponse<Running> {
        handle(&self, &at_path, &request, payload.into_inner()).await
    }
}

/// Answers a request from the service.
pub async fn handle(
    context: &Arc<Context>,
    at_path: &[Arc<Route>],
    request: &HttpRequest,
    payload: dev::Payload,
) -> HttpResponse<Running> {
    let arrival = Arrival::of(request, at_path, &context.drain);
    let (id, route) = (arrival.id, arrival.route);
    let needs_a_key = route.is_some_and(|route| !route.roles.is_empty());
    let identity = needs_a_key.then(|| context.directory.identify(api_key(request)?)).transpose();
    let reply = match (route, identity.clone()) {
        (_, Err(refusal)) => Err(refusal),
        (Some(route), Ok(known)) => answer(id, route, known, request, payload, context).await,
        (None, _) if at_path.is_empty() => Err(Error::not_found("route")),
        (None, _) => {
            let mut allowed = Vec::from_iter(at_path.iter().map(|route| route.method));
            allowed.extend(allowed.contains(&"GET").then_some("HEAD"));
            let refusal = Reply::error(Code::MethodNotAllowed.into(), id);
            Ok(refusal.with_header("allow", allowed.join(", ")))
        }
    };
    let mut reply = reply.unwrap_or_else(|error| Reply::error(error, id));
    let gate = context.db.gate();
    if reply.is_gated
        && let Err(held_back) = gate.pass().await
    {
        reply = Reply::error(held_back, id);
    }
    let share = reply.share.take();
    let response = arrival.conclude(reply, identity.ok().flatten(), &context.metrics);
    arrival.send(response.map_body(|_, body| gated(body, gate)), share)
}

async fn answer(
    id: RequestId,
    route: &Arc<Route>,
    identity: Option<Identity>,
    request: &HttpRequest,
    payload: dev::Payload,
    context: &Arc<Context>,
) -> Result<Reply> {
    let (holder, epoch) = match &identity {
        Some(Identity::Member(credential)) => {
            (Some(credential.organization.id), credential.organization.epoch())
        }
        _ => (None, 0),
    };
    let received = match route.is_write() {
        true => body::receive(request, payload, &context.bodies, holder).await,
        false => Ok(body::Received::default()),
    };
    let call = Call {
        id,
        context: context.clone(),
        route: route.clone(),
        request: request.clone(),
        identity,
        epoch,
        received,
        parsed: Default::default(),
        claim: Default::default(),
        wrote: Default::default(),
    };
    match request.app_data::<Arc<dyn Hook>>().cloned().filter(|_| call.credential().is_ok()) {
        // actix drops a handler whose client resets. A task of its own lets a request that the
        // hook has parked go on to its commit all the same.
        Some(hook) => actix_web::rt::spawn(hook.intercept(call))
            .await
            .map_err(|error| Code::Internal.caused_by(error)),
        None => call.process(async |_| Ok(())).await,
    }
}

impl Call {
    /// Runs the checks and the handler. `pause` is awaited before the key is claimed and again
    /// after; its error ends the request there and frees the key.
    pub async fn process(&self, pause: impl AsyncFnMut(Phase) -> Result<()>) -> Result<Reply> {
        let reply = self.reply(pause).await?;
        let Ok(credential) = self.credential() else { return Ok(reply) };
        // The answer to a large body takes over that body's share, and so is sure to have room.
        let of_body = self.received.as_ref().ok().and_then(|received| received.share.clone());
        let share = match of_body.filter(|share| share.amount() >= reply.length()) {
            Some(share) => Some(share),
            None => self
                .context
                .room_for_answer(credential.organization.id, reply.length())?
                .map(Rc::new),
        };
        Ok(Reply { share, ..reply })
    }

    async fn reply(&self, mut pause: impl AsyncFnMut(Phase) -> Result<()>) -> Result<Reply> {
        self.admit()?;
        pause(Phase::Before).await?;
        if let Some((attempt, keying)) = self.attempt()?.zip(self.route.keying) {
            let look = |attempt: &Attempt| {
                self.read(|scope| {
                    let stored = attempt.stored_answer(scope)?;
                    stored.map(|stored| keying.with_present(scope, stored)).transpose()
                })
            };
            match attempt.begin(&self.context.claims, look)? {
                Resolution::First(claim) => self.claim.set(Some(claim)),
                Resolution::Replay(stored) => return Ok(Reply::replay(stored, keying.dialect)),
            }
        }
        let reply = match pause(Phase::InFlight).await {
            Ok(()) => (self.route.handler)(self).await,
            Err(error) => Err(error),
        };
        self.claim.take();
        let ignored = if self.route.is_list() { self.ignored_parameters() } else { Vec::new() };
        if ignored.is_empty() {
            return reply;
        }
        Ok(reply?.with_member("ignored_parameters", &ignored.into()))
    }

    fn admit(&self) -> Result<()> {
        let Some(identity) = &self.identity else { return Ok(()) };
        if !self.route.roles.contains(&identity.role()) {
            let roles = Vec::from_iter(self.route.roles.iter().map(|role| role.word()));
            let needed = match roles.split_last() {
                Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
                _ => roles.concat(),
            };
            let given = identity.role();
            return Err(Code::Forbidden
                .because(format!("This route takes the {needed} key, not the {given} key.")));
        }
        match identity {
            Identity::Member(credential) => credential.admit(),
            Identity::Admin | Identity::Metrics => Ok(()),
        }
    }

    /// Checks a write's key and body, and says how the engine knows it, if it has a key.
    fn attempt(&self) -> Result<Option<Attempt>> {
        if !self.route.is_write() {
            return Ok(None);
        }
        // Not even a replay may confirm a write that went into a file which is gone.
        self.context.db.ensure_attached()?;
        let key = self.key()?;
        let body = self.json()?;
        // A query is no part of a fingerprint, so it must not be able to matter.
        if let Some((name, _)) =
            form_urlencoded::parse(self.request.query_string().as_bytes()).next()
        {
            return Err(Error::invalid(&name, "is a query parameter, and a write takes none"));
        }
        let Some(keying) = self.route.keying else { return Ok(None) };
        let Some(key) = key else {
            let demand = (keying.demand)(body);
            return demand
                .map_or(Ok(None), |message| Err(keying.dialect.required.because(message)));
        };
        let credential = self.credential()?;
        Ok(Some(Attempt {
            request: self.id,
            organization: credential.organization.id,
            epoch: self.epoch,
            dialect: keying.dialect.spoken_by(credential.actor),
            key,
            fingerprint: self.fingerprint()?,
        }))
    }
}
