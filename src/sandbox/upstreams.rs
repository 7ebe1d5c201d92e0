//! The routes that manage an organization's upstreams. Each has a proxy on a loopback port of its
//! own, whose requests meet the organization's faults and are kept in its journal.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::api::newest_first;
use super::state::{Added, OrganizationState, State};
use crate::check::provider::{Address, Dialect, Header, Settings, TimeoutSeconds, WriteRoute};
use crate::check::proxy::{MAX_PROXIES, MAX_UPSTREAMS, Proxy, RunningProxy, Upstream};
use crate::service::accounts::Role::Owner;
use crate::service::idempotency::OPTIONAL_KEY;
use crate::service::{Answer, Call, Code, Error, Reply, Result, Route};
use crate::value::{Name, Object, UpstreamId};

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
    /// The other settings, as they were given.
    #[schema(value_type = Object)]
    settings: Object,
}

impl Added {
    fn shown(&self) -> Shown {
        let upstream = &self.running.proxy().upstream;
        Shown {
            upstream_id: self.id,
            url: upstream.address.to_string(),
            dialect: upstream.provider.dialect.name(),
            proxy_url: self.running.url(),
            settings: self.settings.clone(),
        }
    }
}

const EXAMPLE: &str = r#"{"url": "stub", "dialect": "stripe"}"#;

pub fn routes() -> [Route; 4] {
    [
        Route::new("POST /_sandbox/upstreams", &[Owner], add)
            .named("add_upstream", "Add an upstream")
            .explained(
                "Starts a proxy that plays the idempotency layer in front of another API. Its \
                 requests meet this organization's faults, and count in its verdict.",
            )
            .keyed(&OPTIONAL_KEY)
            .takes::<NewUpstream>(EXAMPLE)
            .answers::<Shown>(201)
            .refuses(&[Code::CapacityReached]),
        Route::new("GET /_sandbox/upstreams", &[Owner], list)
            .named("list_upstreams", "List upstreams")
            .answers_list::<Shown>(),
        Route::new("PUT /_sandbox/upstreams/{id}", &[Owner], replace)
            .named("replace_upstream", "Replace an upstream's settings")
            .explained("Its proxy keeps its port, and forgets its keys and the stub's objects.")
            .takes::<NewUpstream>(EXAMPLE)
            .answers::<Shown>(200),
        Route::new("DELETE /_sandbox/upstreams/{id}", &[Owner], remove)
            .named("remove_upstream", "Remove an upstream")
            .explained("Its proxy stops, and its requests stay in the journal.")
            .answers::<Shown>(200),
    ]
}

/// The proxy that a request's body describes, and the settings to show for it.
fn described(call: &Call) -> Result<(Arc<Proxy>, Object)> {
    let settings = call.body::<NewUpstream>()?.into();
    let upstream = Upstream::new(settings, None, State::of(call)?.allow_remote)
        .map_err(|wrong| Error::invalid(&wrong.path.join("."), wrong.problem))?;
    let recorder = OrganizationState::of(call)?.recorder.clone();
    let organization = call.credential()?.organization.clone();
    let mut given = call.json()?.clone();
    given.retain(|name, _| name != "url" && name != "dialect");
    Ok((Proxy::new(upstream, recorder, move || organization.clock.now()), given))
}

fn cannot_start(error: io::Error) -> Error {
    Code::Unavailable.caused_by(format!("a proxy cannot start: {error}"))
}

fn place(all: &[Added], id: UpstreamId) -> Result<usize> {
    all.iter().position(|one| one.id == id).ok_or_else(|| Error::not_found("upstream"))
}

async fn add(call: &Call) -> Result<Reply> {
    let ((proxy, settings), state) = (described(call)?, OrganizationState::of(call)?);
    let permit = State::of(call)?.proxy_permits.clone().try_acquire_owned();
    let _permit = permit.map_err(|_| Error::at_capacity(MAX_PROXIES, "upstreams in a sandbox"))?;
    let (id, running) = (proxy.id, RunningProxy::start(proxy).map_err(cannot_start)?);
    call.write(move |_| {
        let (added, mut all) = (Added { id, settings, running, _permit }, state.upstreams.lock());
        if all.len() == MAX_UPSTREAMS {
            return Err(Error::at_capacity(MAX_UPSTREAMS, "upstreams in an organization"));
        }
        let answer = Answer::created(&added.shown());
        all.push(added);
        answer
    })
    .await
}

async fn list(call: &Call) -> Result<Reply> {
    newest_first(OrganizationState::of(call)?.upstreams.lock().iter().map(Added::shown).collect())
}

async fn replace(call: &Call) -> Result<Reply> {
    let state = OrganizationState::of(call)?;
    let mut all = state.upstreams.lock();
    let place = place(&all, call.path_id()?)?;
    let (added, (proxy, settings)) = (&mut all[place], described(call)?);
    added.running.replace(proxy).map_err(cannot_start)?;
    added.settings = settings;
    Reply::json(&added.shown())
}

async fn remove(call: &Call) -> Result<Reply> {
    call.bodiless()?;
    let state = OrganizationState::of(call)?;
    let mut all = state.upstreams.lock();
    let place = place(&all, call.path_id()?)?;
    Reply::json(&all.remove(place).shown())
}
