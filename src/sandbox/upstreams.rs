//! The routes that add and list an organization's upstreams. Each has a proxy on a loopback port
//! of its own, whose requests meet the organization's faults and are kept in its journal.

use serde::Serialize;
use utoipa::ToSchema;

use super::api::newest_first;
use super::state::{OrganizationState, State};
use crate::check::provider::Settings;
use crate::check::proxy::{MAX_PROXIES, MAX_UPSTREAMS, Proxy, RunningProxy, Upstream};
use crate::service::accounts::Role::Owner;
use crate::service::{Answer, Call, Code, Error, Reply, Result, Route};
use crate::value::UpstreamId;

#[derive(Serialize, ToSchema)]
#[schema(as = Upstream)]
struct Shown {
    upstream_id: UpstreamId,
    url: String,
    dialect: &'static str,
    /// Give this to the client under test, in place of `url`.
    proxy_url: String,
}

impl Shown {
    fn of(running: &RunningProxy) -> Self {
        let proxy = running.proxy();
        Self {
            upstream_id: proxy.id,
            url: proxy.upstream.address.to_string(),
            dialect: proxy.upstream.provider.dialect.name(),
            proxy_url: running.url(),
        }
    }
}

pub fn routes() -> [Route; 2] {
    [
        Route::new("POST /_sandbox/upstreams", &[Owner], add)
            .named("add_upstream", "Add an upstream")
            .explained(
                "Starts a proxy that plays the idempotency layer in front of another API. Its \
                 requests meet this organization's faults, and count in its verdict.",
            )
            .takes::<Settings>(r#"{"url": "stub", "dialect": "stripe"}"#)
            .answers::<Shown>(201)
            .refuses(&[Code::CapacityReached]),
        Route::new("GET /_sandbox/upstreams", &[Owner], list)
            .named("list_upstreams", "List upstreams")
            .answers_list::<Shown>(),
    ]
}

/// The proxy runs until the organization is removed.
async fn add(call: &Call) -> Result<Reply> {
    let (sandbox, state) = (State::of(call)?, OrganizationState::of(call)?);
    let upstream = Upstream::new(call.body()?, None, sandbox.allow_remote);
    let upstream =
        upstream.map_err(|wrong| Error::invalid(&wrong.path.join("."), wrong.problem))?;
    let permit = sandbox.proxy_permits.clone().try_acquire_owned();
    let permit = permit.map_err(|_| Error::at_capacity(MAX_PROXIES, "upstreams in a sandbox"))?;
    let mut proxies = state.proxies.lock();
    if proxies.len() == MAX_UPSTREAMS {
        return Err(Error::at_capacity(MAX_UPSTREAMS, "upstreams in an organization"));
    }
    let organization = call.credential()?.organization.clone();
    let proxy = Proxy::new(upstream, state.recorder.clone(), move || organization.clock.now());
    let running = RunningProxy::start(proxy)
        .map_err(|error| Code::Unavailable.caused_by(format!("a proxy cannot start: {error}")))?;
    let shown = Shown::of(&running);
    proxies.push((running, permit));
    Ok(Answer::created(&shown)?.into())
}

async fn list(call: &Call) -> Result<Reply> {
    let state = OrganizationState::of(call)?;
    newest_first(state.proxies.lock().iter().map(|(one, _)| Shown::of(one)).collect())
}
