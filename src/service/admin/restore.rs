//! Makes a copy of a backup fit to be served.
//!
//! A backup still has what was stopped after it was made, such as a key that has leaked since. If
//! the file that it replaces went on from it, the same things are stopped again. Otherwise nobody
//! knows what to stop, so the organization is suspended until a person has looked.

use std::sync::Arc;

use rusqlite::types::FromSql;

use super::credentials::{announce, revoke_key};
use super::erasure;
use super::organizations::set_suspended;
use crate::service::accounts::installation::Purpose;
use crate::service::accounts::{Record, installation, records, signing};
use crate::service::events::{log, webhooks};
use crate::service::spend::GrantId;
use crate::service::{Actor, Directory, EventType, Result, Scope, Tx, delivery, spend};
use crate::value::{AgentId, AuthorizationId, OrderId, OrganizationId, WebhookId};

/// What the operator must be told.
#[derive(Default)]
pub struct Restored {
    /// What was done after the backup, and has been done again, such as "revoked the key cred_…".
    pub carried_over: Vec<String>,
    /// The policies and budgets that were edited after the backup, and are now as they were before.
    pub lost_edits: Vec<String>,
    /// The organizations of which the replaced file could not say what was stopped.
    pub suspended: Vec<OrganizationId>,
    /// Present if there are any such.
    pub new_admin_key: Option<String>,
}

pub fn prepare(tx: &Tx, replaced: Option<&Tx>) -> Result<Restored> {
    log::resume_ids(tx)?;
    let directory = Directory::load(tx)?;
    let mut organizations = directory.organizations();
    organizations.sort_by_key(|organization| organization.id);
    let mut restored = Restored::default();
    // A sandbox's keys are well known, so there is nothing to keep safe.
    let is_sandbox = installation::purpose(tx)? == Purpose::Sandbox;
    for organization in &organizations {
        let scope = organization.scope(tx, Actor::Owner);
        let was_erased = |file| erasure::stage(file, scope.org).is_ok_and(|stage| stage.is_some());
        if !is_sandbox && replaced.is_some_and(was_erased) {
            erasure::begin(&scope, &directory)?;
            restored.carried_over.push(format!("erased {}", scope.org));
            continue;
        }
        let later = replaced.filter(|replaced| went_on_from(&scope, replaced).unwrap_or(false));
        log::append_restored(&scope)?;
        if is_sandbox {
            continue;
        }
        let carry_over = |later| {
            let mut carrier = Carrier { scope: &scope, later, done: Restored::default() };
            tx.in_savepoint(|| carrier.carry_over(&directory).map(|()| carrier.done))
        };
        // The replaced file may well be damaged. Then it is as if there were none.
        match later.map(carry_over).transpose()? {
            Some(Ok(Restored { carried_over, lost_edits, .. })) => {
                restored.carried_over.extend(carried_over);
                restored.lost_edits.extend(lost_edits);
            }
            Some(Err(_)) | None => {
                set_suspended(&scope, true)?;
                restored.suspended.push(scope.org);
            }
        }
    }
    match replaced.filter(|_| restored.suspended.is_empty()) {
        _ if is_sandbox => {}
        Some(replaced) => {
            installation::take_keys_from(tx, replaced)?;
            signing::take_from(tx, replaced)?;
        }
        None => restored.new_admin_key = Some(installation::replace_admin_key(tx)?),
    }
    Ok(restored)
}

/// Whether a file has the organization and its newest event in the backup. One that `semel init`
/// has just made does not, and neither does an older copy.
fn went_on_from(backup: &Scope, file: &Tx) -> Result<bool> {
    let sql = "SELECT id FROM events WHERE organization_id = ? ORDER BY sequence DESC";
    let newest: Option<i64> = backup.first(sql, [backup.org], |row| Ok(row.get(0)?))?;
    file.value(
        "SELECT EXISTS (SELECT 1 FROM organizations WHERE id = ?1)
                AND (?2 IS NULL OR EXISTS (SELECT 1 FROM events WHERE id = ?2))",
        (backup.org, newest),
    )
}

/// Brings what was stopped in one organization of the `later` file over to the backup.
struct Carrier<'a> {
    scope: &'a Scope<'a>,
    later: &'a Tx<'a>,
    done: Restored,
}

impl Carrier<'_> {
    fn carry_over(&mut self, directory: &Arc<Directory>) -> Result<()> {
        self.keys(directory)?;
        self.agents(directory)?;
        self.budgets()?;
        self.webhooks()?;
        self.redactions()?;
        for id in self.differing::<OrganizationId>("id", "organizations", "suspended_at IS NULL")? {
            set_suspended(self.scope, true)?;
            self.did(format!("suspended {id}"));
        }
        Ok(())
    }

    /// The newer keys come too, or replacing a key would have locked its holder out.
    fn keys(&mut self, directory: &Arc<Directory>) -> Result<()> {
        let scope = self.scope;
        for (key, hash) in Record::live(self.later, scope.org)? {
            let sql = "SELECT NOT EXISTS (SELECT 1 FROM credentials WHERE id = ?1)
                              AND (?2 IS NULL OR EXISTS (SELECT 1 FROM agents WHERE id = ?2))";
            if scope.value(sql, (key.credential_id, key.agent_id))? {
                records::issue(scope, directory, &key, hash)?;
                announce(scope, EventType::CredentialCreated, &key)?;
                self.did(format!("issued the {} key {}", key.role, key.credential_id));
            }
        }
        for id in self.differing("id", "credentials", "revoked_at IS NULL")? {
            let role = revoke_key(scope, directory, id)?.role;
            self.did(format!("revoked the {role} key {id}"));
        }
        Ok(())
    }

    fn agents(&mut self, directory: &Arc<Directory>) -> Result<()> {
        for id in self.differing::<AgentId>("id", "agents", "revoked_at IS NULL")? {
            spend::revoke_agent(self.scope, directory, id)?;
            self.did(format!("revoked the agent {id}"));
        }
        let is_working = "revoked_at IS NULL AND paused_at IS NULL";
        for id in self.differing::<AgentId>("id", "agents", is_working)? {
            spend::set_paused(self.scope, id, true)?;
            self.did(format!("paused the agent {id}"));
        }
        for id in self.differing::<AgentId>("id, policy_version", "agents", "revoked_at IS NULL")? {
            self.done.lost_edits.push(format!("the policy of {id}"));
        }
        Ok(())
    }

    fn budgets(&mut self) -> Result<()> {
        let named = |number| -> Result<_> {
            let kind = self.scope.value("SELECT kind FROM grants WHERE id = ?", [number])?;
            Ok(GrantId { kind, number })
        };
        for number in self.differing("id", "grants", "revoked_at IS NULL")? {
            let id = named(number)?;
            spend::revoke_grant(self.scope, id)?;
            self.done.carried_over.push(format!("revoked the {} {id}", id.kind));
        }
        for number in self.differing("id, version", "grants", "revoked_at IS NULL")? {
            let id = named(number)?;
            self.done.lost_edits.push(format!("the {} {id}", id.kind));
        }
        Ok(())
    }

    fn webhooks(&mut self) -> Result<()> {
        let scope = self.scope;
        for id in self.differing::<WebhookId>("id", "webhooks", "true")? {
            webhooks::remove(scope, id)?;
            self.did(format!("removed the webhook {id}"));
        }
        for id in scope.values("SELECT id FROM webhooks WHERE organization_id = ?", [scope.org])? {
            if webhooks::secret::take_from(scope, self.later, id)? {
                self.did(format!("rotated the secret of the webhook {id}"));
            }
        }
        Ok(())
    }

    fn redactions(&mut self) -> Result<()> {
        let scope = self.scope;
        for id in self.redacted_since(EventType::AuthorizationRedacted, "authorizations")? {
            spend::redaction(&spend::authorization(scope, AuthorizationId(id))?).run(scope)?;
            self.did(format!("redacted {}", AuthorizationId(id)));
        }
        for id in self.redacted_since(EventType::OrderRedacted, "orders")? {
            delivery::redaction(OrderId(id)).run(scope)?;
            self.did(format!("redacted {}", OrderId(id)));
        }
        Ok(())
    }

    /// The rows of a table that the later file has redacted, and that the backup has unredacted.
    fn redacted_since(&self, event: EventType, table: &str) -> Result<Vec<i64>> {
        let sql = "SELECT subject_id FROM events WHERE organization_id = ? AND type = ?";
        let unredacted = format!("SELECT id FROM {table} WHERE id = ? AND redacted_at IS NULL");
        let found = self.later.all(sql, (self.scope.org, event), |row| {
            self.scope.first(&unredacted, [row.get::<_, i64>(0)?], |row| Ok(row.get(0)?))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    fn did(&mut self, what: String) {
        self.done.carried_over.push(what);
    }

    /// The ids of the organization's rows that meet a condition in the backup, and that the later
    /// file does not have with that condition met and the same integers in these columns. So a row
    /// that damage has taken from that file counts as stopped.
    fn differing<T: FromSql>(&self, columns: &str, table: &str, condition: &str) -> Result<Vec<T>> {
        let owner = if table == "organizations" { "id" } else { "organization_id" };
        let select = format!("SELECT id, json_array({columns}) FROM {table} WHERE {condition}");
        let same = format!("{select} AND id = ? AND json_array({columns}) = ?");
        let rows =
            self.scope.all(&format!("{select} AND {owner} = ?"), [self.scope.org], |row| {
                let (id, values): (i64, String) = row.try_into()?;
                let is_same = self.later.first(&same, (id, values), |_| Ok(()))?.is_some();
                Ok((!is_same).then(|| row.get(0)).transpose()?)
            })?;
        Ok(rows.into_iter().flatten().collect())
    }
}
