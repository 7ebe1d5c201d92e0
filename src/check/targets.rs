//! What one run's program talks to: a new organization of the check's sandbox, with a proxy for
//! each upstream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::program::{Environment, POLL};
use super::{Approvals, Options};
use crate::accounts::{Actor, Organization};
use crate::admin::organizations::{Founded, Keys, NewOrganization, found};
use crate::db::Tx;
use crate::error::{Code, Error, Result};
use crate::history::{Effect, History};
use crate::http::Context;
use crate::sandbox::{self, Injector, own_apis, start_proxy};
use crate::secrets::Secrets;
use crate::server::Server;
use crate::spend;

/// How long requests may go on after their program has ended.
const SETTLING: Duration = Duration::from_secs(5);

/// Dropping it closes the proxies.
pub struct Targets<'a> {
    context: &'a Context,
    state: &'a sandbox::State,
    organization: Arc<Organization>,
    /// The variables that lead a program here.
    pub environment: Environment,
    pub secrets: Arc<Secrets>,
}

impl<'a> Targets<'a> {
    pub fn start(server: &'a Server, options: &Options) -> Result<Self> {
        let context = &server.context;
        let state = server.sandbox.as_ref().ok_or(Code::Internal)?;
        let directory = context.directory.clone();
        let new = NewOrganization {
            policy: options.policy.clone(),
            rate_limit_per_minute: Some(None),
            ..NewOrganization::default()
        };
        let Founded { organization_id, keys, .. } =
            context.db.write(move |tx| found(tx, &directory, new, Keys::random)).wait()?;
        let organization = context.directory.organization(organization_id);
        let organization = organization.ok_or_else(|| Error::not_found("organization"))?;
        let environment = [
            ("SEMEL_URL", server.url.clone()),
            ("QUATTRINO_BASE_URL", server.url.clone()),
            ("DELIVR_BASE_URL", server.url.clone()),
            ("QUATTRINO_API_KEY", keys.agent),
            ("DELIVR_API_KEY", keys.merchant),
            ("SEMEL_OWNER_KEY", keys.owner),
            ("SEMEL_RUN_ID", organization_id.to_string().replace("org_", "run_")),
        ];
        let environment = environment.map(|(name, value)| (name.into(), value.into())).into();
        let secrets = state.with(organization_id, |state| state.secrets.clone());
        let mut targets = Self { context, state, organization, environment, secrets };
        for upstream in &options.upstreams {
            let proxy = start_proxy(state, context, &targets.organization, upstream.clone())?;
            targets.environment.push((upstream.name.to_string(), proxy.url().into()));
        }
        Ok(targets)
    }

    pub fn inject(&self, injector: Arc<dyn Injector>) {
        self.state.with(self.organization.id, |state| state.injector = Some(injector));
    }

    pub fn saw_live_credential(&self) -> bool {
        self.state.with(self.organization.id, |state| state.journal.saw_live_credential)
    }

    pub fn mark_all_unread(&self) {
        self.state.with(self.organization.id, |state| state.journal.mark_all_unread());
    }

    /// A write whose client has gone still commits, and must be among the effects.
    pub fn let_writes_end(&self) {
        let deadline = Instant::now() + SETTLING;
        let id = self.organization.id;
        loop {
            // The first pause lets the server read what the program sent just before it ended.
            std::thread::sleep(POLL);
            let is_running = self.state.with(id, |state| state.journal.has_running_writes());
            if !is_running || Instant::now() >= deadline {
                return;
            }
        }
    }

    /// The history so far. What follows starts a new one, with no fault and no known key.
    pub fn take_history(&self) -> History {
        self.state.with(self.organization.id, |state| state.reset())
    }

    pub fn own_effects(&self, history: &History) -> Result<Vec<Effect>> {
        self.context.db.read(|tx| {
            own_apis::effects(&self.organization.scope(tx, Actor::Owner), history, &self.secrets)
        })
    }

    /// Rules on what waits for approval. These rulings pass the journal by, so they never excuse a
    /// client that asks again.
    pub fn play_the_owner(&self, approvals: Approvals) -> Result<()> {
        let db = &self.context.db;
        let organization = self.organization.clone();
        let pending = |tx: &Tx| spend::pending_approvals(&organization.scope(tx, Actor::Owner));
        if approvals == Approvals::None || db.read(pending)?.is_empty() {
            return Ok(());
        }
        let rulings = db.write(move |tx| {
            let scope = organization.scope(tx, Actor::Owner);
            spend::pending_approvals(&scope)?.into_iter().try_for_each(|id| match approvals {
                Approvals::Approve => spend::approve(&scope, id).map(drop),
                _ => spend::reject(&scope, id, None).map(drop),
            })
        });
        rulings.wait()
    }
}

impl Drop for Targets<'_> {
    fn drop(&mut self) {
        self.state.remove(self.organization.id);
    }
}
