//! The routes that add and list an organization's upstreams. Each has a proxy on a loopback port
//! of its own, whose requests meet the organization's faults and are kept in its journal.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::api::newest_first;
use super::state::{OrganizationState, State};
use crate::check::provider::{Address, Dialect, Header, Settings, TimeoutSeconds, WriteRoute};
use crate::check::proxy::{MAX_PROXIES, MAX_UPSTREAMS, Proxy, RunningProxy, Upstream};
use crate::service::accounts::Role::Owner;
use crate::service::{Answer, Call, Code, Error, Reply, Result, Route};
use crate::value::{Name, UpstreamId};

/// An API to put a proxy in front of.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewUpstream {
    /// An http or https URL, or `stub` for an upstream that needs no server.
    #[schema(required = true, nullable = false)]
    url: Option<Address>,
    /// The provider whose file these settings add to: `ietf` by default.
    dialect: Option<Dialect>,
    /// The header that holds the key, if it is not the dialect's.
    key_header: Option<Header>,
    /// The field of a JSON or form body that holds the key. A dot leads into a JSON object, and
    /// `?name` is a query parameter.
    key_member: Option<Name>,
    /// The only fields of a body that are compared. All of them, by default.
    #[serde(default)]
    compare: Vec<Name>,
    /// Fields that are not compared. `?name` is a query parameter.
    #[serde(default)]
    ignore: Vec<Name>,
    /// Routes that are safe to repeat, such as `POST /oauth/token`.
    #[serde(default)]
    repeatable: Vec<WriteRoute>,
    /// How long the upstream may take over a request: 10 by default.
    timeout_seconds: Option<TimeoutSeconds>,
}

impl From<NewUpstream> for Settings {
    fn from(new: NewUpstream) -> Self {
        Self {
            url: new.url,
            dialect: new.dialect,
            key_header: new.key_header,
            key_member: new.key_member,
            compare: new.compare,
            ignore: new.ignore,
            repeatable: new.repeatable,
            timeout_seconds: new.timeout_seconds,
            ..Self::default()
        }
    }
}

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
            .takes::<NewUpstream>(r#"{"url": "stub", "dialect": "stripe"}"#)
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
    let upstream = Upstream::new(call.body::<NewUpstream>()?.into(), None, sandbox.allow_remote);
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
