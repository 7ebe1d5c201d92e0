//! The routes that add and list an organization's upstreams.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::start_proxy;
use crate::accounts::Role::Owner;
use crate::error::{Code, Error, Result};
use crate::http::{Call, Reply, Route};
use crate::idempotency::Answer;
use crate::proxy::{Proxy, Settings};
use crate::sandbox::State;
use crate::sandbox::api::{newest_first, organization};
use crate::value::id::UpstreamId;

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
    fn of(proxy: &Proxy) -> Self {
        Self {
            upstream_id: proxy.id,
            url: proxy.upstream.address.to_string(),
            dialect: proxy.upstream.dialect.name,
            proxy_url: proxy.url(),
        }
    }
}

pub fn routes() -> [Route; 2] {
    [
        Route::new("POST /_sandbox/upstreams", "add_upstream", "Add an upstream", &[Owner], add)
            .explained(
                "Starts a proxy that plays the idempotency layer in front of another API. Its \
                 requests meet this organization's faults, and count in its verdict.",
            )
            .takes::<Settings>(r#"{"url": "stub", "dialect": "stripe"}"#)
            .answers::<Shown>(201)
            .refuses(&[Code::CapacityReached]),
        Route::new("GET /_sandbox/upstreams", "list_upstreams", "List upstreams", &[Owner], list)
            .answers_list::<Shown>(),
    ]
}

async fn add(call: &Call) -> Result<Reply> {
    let state = call.shared::<Arc<State>>()?;
    let upstream = call.body::<Settings>()?.settle(None, state.allow_remote);
    let upstream = upstream.map_err(|(member, problem)| Error::invalid(member, problem))?;
    let proxy = start_proxy(state, &call.context, &call.credential()?.organization, upstream)?;
    Ok(Answer::created(&Shown::of(&proxy))?.into())
}

async fn list(call: &Call) -> Result<Reply> {
    newest_first(organization(call, |state| {
        state.proxies.iter().map(|running| Shown::of(&running.proxy)).collect()
    })?)
}
