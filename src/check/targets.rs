//! What one run's program talks to: a new organization of the check's sandbox, with a proxy for
//! each upstream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::runner::{Environment, POLL};
use super::{Approvals, Options};
use crate::accounts::{Actor, Organization, Scope};
use crate::admin::organizations::{Founded, Keys, NewOrganization, found};
use crate::error::{Code, Error, Result};
use crate::events::webhooks;
use crate::history::{Effect, History};
use crate::http::Context;
use crate::sandbox::{self, Injector, own_apis, start_proxy};
use crate::secrets::Secrets;
use crate::server::Server;
use crate::spend;
use crate::value::Timestamp;

/// How long requests may go on after their program has ended.
const SETTLING: Duration = Duration::from_secs(5);

/// A webhook that failed is sent again after this long, so that a run need not wait for the real
/// schedule. It is longer than the wait that `rate_limited` asks for.
const WEBHOOK_RETRY_MS: i64 = 1100;

/// How many attempts at a webhook a run waits for.
const WEBHOOK_ATTEMPTS: i64 = 5;

/// Dropping it closes the proxies, and deletes the organization.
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

    pub fn mark_unread(&self) {
        self.state.with(self.organization.id, |state| state.journal.mark_unread());
    }

    pub fn mark_restart(&self) {
        self.state.with(self.organization.id, |state| state.journal.mark_restart());
    }

    /// Moves the organization's clock to when its last open authorization has expired.
    pub fn expire_authorizations(&self) -> Result<()> {
        self.write(|scope| {
            let open = spend::effects(scope)?.into_iter().filter_map(|made| made.open_until);
            scope.organization.clock.set(open.max().unwrap_or(scope.now), None);
            Ok(())
        })
    }

    pub fn has_repeated_a_webhook(&self) -> Result<bool> {
        self.read(webhooks::store::has_repeated)
    }

    /// Brings the retries of failed webhooks forward, and says whether any is still to be sent.
    pub fn hasten_webhooks(&self) -> Result<bool> {
        let soon = |scope: &Scope| Timestamp(scope.now.0 + WEBHOOK_RETRY_MS);
        let is_far_off = self.read(|scope| {
            Ok(webhooks::store::last_due(scope, WEBHOOK_ATTEMPTS)?.map(|due| due > soon(scope)))
        })?;
        if is_far_off == Some(true) {
            self.write(move |scope| webhooks::store::hasten(scope, WEBHOOK_ATTEMPTS, soon(scope)))?;
        }
        Ok(is_far_off.is_some())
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
        self.read(|scope| own_apis::effects(scope, history, &self.secrets))
    }

    /// Rules on what waits for approval. These rulings pass the journal by, so they never excuse a
    /// client that asks again.
    pub fn play_the_owner(&self, approvals: Approvals) -> Result<()> {
        if approvals == Approvals::None || self.read(spend::pending_approvals)?.is_empty() {
            return Ok(());
        }
        self.write(move |scope| {
            spend::pending_approvals(scope)?.into_iter().try_for_each(|id| match approvals {
                Approvals::Approve => spend::approve(scope, id, None).map(drop),
                _ => spend::reject(scope, id, None).map(drop),
            })
        })
    }

    fn read<T>(&self, read: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
        self.context.db.read(|tx| read(&self.organization.scope(tx, Actor::Owner)))
    }

    fn write(&self, write: impl FnOnce(&Scope) -> Result<()> + Send + 'static) -> Result<()> {
        self.organization.write(&self.context.db, write).wait()
    }
}

impl Drop for Targets<'_> {
    fn drop(&mut self) {
        let directory = self.context.directory.clone();
        // The file is temporary, so rows that cannot be deleted now go when the check ends.
        let _ = self.write(move |scope| sandbox::delete_organization(scope, &directory));
        self.state.remove(self.organization.id);
    }
}
