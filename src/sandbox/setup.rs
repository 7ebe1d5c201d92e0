//! A sandbox's first organization, as a setup file describes it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::faults::NewFault;
use crate::check::provider::Address;
use crate::service::accounts::installation::ServerKeys;
use crate::service::accounts::{Record, key, records};
use crate::service::admin::organizations::{Founded, Keys, NewOrganization};
use crate::service::db::tables;
use crate::service::events::webhooks;
use crate::service::events::webhooks::secret::Secret;
use crate::service::events::webhooks::store::Webhook;
use crate::service::setup::{self, NAMED_IDS_END, Receiver, Table};
use crate::service::spend::{Agent, Grant, Policy};
use crate::service::{Actor, Directory, Error, Result, Role, Scope, Tx, input, spend};
use crate::value::files::TomlFile;
use crate::value::secrets::TEST_KEY_PREFIX;
use crate::value::{CredentialId, FaultId, OrganizationId, Timestamp};

/// A setup in which everything has its id and its key.
#[derive(Clone)]
pub struct Setup {
    pub described: setup::Setup,
    pub(super) faults: Vec<(FaultId, NewFault)>,
    /// The owner's, the merchant's, and then those of the agents and the people.
    keys: Vec<Key>,
}

#[derive(Clone)]
struct Key {
    table: Table,
    /// Where the file can choose it.
    field: &'static str,
    actor: Actor,
    api_key: String,
}

impl Key {
    fn new(table: &Table, actor: Actor, chosen: &Option<String>) -> Self {
        let role = actor.role();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let (field, by_default) = match actor {
            Actor::Owner => ("owner_key", key::well_known(role)),
            Actor::Merchant => ("merchant_key", key::well_known(role)),
            _ if table.name.chars().all(is_plain) => {
                ("api_key", format!("{TEST_KEY_PREFIX}{role}_{}", table.name))
            }
            _ => ("api_key", format!("{TEST_KEY_PREFIX}{role}_{:016x}", table.number())),
        };
        Self { table: table.clone(), field, actor, api_key: chosen.clone().unwrap_or(by_default) }
    }

    fn credential_id(&self) -> CredentialId {
        CredentialId(Table::new(self.field, &self.table.to_string()).number())
    }
}

impl Setup {
    /// The error has a line for each mistake.
    pub fn read(path: &Path) -> Result<Self, String> {
        let (described, mut mistakes) = setup::Setup::read(TomlFile::read(path)?)?;
        let mut note =
            |table: &Table, refusal| mistakes.push(table.mistake(&described.file, &refusal));
        let mut faults = Vec::new();
        for (table, fields) in &described.faults {
            match input::typed::<NewFault>(fields).and_then(|new| new.check().map(|()| new)) {
                Ok(new) => faults.push((FaultId(table.number()), new)),
                Err(refusal) => note(table, refusal),
            }
        }
        if described.clock.start > Some(Timestamp::LAST) {
            let problem = format_args!("must be {} at the latest", Timestamp::LAST);
            note(&Table::new("clock", ""), Error::invalid("start", problem));
        }
        let keys = keys_of(&described);
        let ServerKeys { admin, metrics } = ServerKeys::well_known();
        let mut taken = HashSet::from([admin, metrics]);
        taken.extend(described.agents.is_empty().then(|| key::well_known(Role::Agent)));
        for key in keys.iter().filter(|key| !taken.insert(key.api_key.clone())) {
            note(&key.table, Error::invalid(key.field, "is already the key of someone else"));
        }
        if mistakes.is_empty() {
            Ok(Self { described, faults, keys })
        } else {
            Err(mistakes.join("\n"))
        }
    }

    /// The same file may describe a real server, whose receivers must not hear of a test. So a
    /// webhook that is not on loopback is left out, unless `allow_remote`.
    pub fn for_sandbox(mut self, allow_remote: bool) -> Self {
        self.described.webhooks.retain(|Receiver { table, webhook, .. }| {
            let is_kept = allow_remote
                || webhook.url.parse().is_ok_and(|url| Address::Url(url).is_loopback());
            if !is_kept {
                log::warn!("{table} is left out, since it is not on loopback; see --allow-remote");
            }
            is_kept
        });
        // Whoever starts a sandbox is promised an agent.
        if self.described.agents.is_empty() {
            let table = Table::new("agents", "First agent");
            let api_key = Some(key::well_known(Role::Agent));
            let policy = Policy::default().settle(false).unwrap_or_default();
            self.described.agents.push(setup::Agent { table, policy, api_key });
            self.keys = keys_of(&self.described);
        }
        self
    }

    /// The check has faults of its own, and needs time to pass. A rate limit would make its result
    /// depend on its speed, so there is one only if the file asks for it.
    pub fn for_check(self, allow_remote: bool) -> Self {
        let mut setup = Self { faults: Vec::new(), ..self.for_sandbox(allow_remote) };
        setup.described.clock.frozen = false;
        setup.described.organization.rate_limit_per_minute.get_or_insert(None);
        setup
    }

    pub(super) fn organization_id() -> OrganizationId {
        OrganizationId(Table::new("organization", "").number())
    }

    /// With the file's first agent.
    pub(super) fn founded(&self) -> Founded {
        let [owner, merchant, agent] = [0, 1, 2].map(|n| self.keys[n].api_key.clone());
        Founded {
            organization_id: Self::organization_id(),
            agent_id: self.described.agents[0].table.agent_id(),
            keys: Keys { owner, agent, merchant },
        }
    }

    /// The id of each thing, by its table.
    pub fn ids(&self) -> BTreeMap<String, String> {
        let setup::Setup { agents, envelopes, webhooks, .. } = &self.described;
        let agents = agents.iter().map(|one| (&one.table, one.table.agent_id().to_string()));
        let envelopes =
            envelopes.iter().map(|one| (&one.table, one.table.envelope_id().to_string()));
        let webhooks = webhooks.iter().map(|one| (&one.table, one.webhook.webhook_id.to_string()));
        let people =
            self.keys.iter().filter(|key| matches!(key.actor, Actor::Approver | Actor::Viewer));
        let people = people.map(|key| (&key.table, key.credential_id().to_string()));
        let all = agents.chain(envelopes).chain(webhooks).chain(people);
        all.map(|(table, id)| (table.to_string(), id)).collect()
    }

    /// The key of each agent and person, and the secret of each webhook, by its table.
    pub fn keys(&self) -> BTreeMap<String, String> {
        let keys = self.keys[2..].iter().map(|key| (&key.table, key.api_key.clone()));
        let secrets =
            self.described.webhooks.iter().map(|one| (&one.table, secret_of(one).to_string()));
        keys.chain(secrets).map(|(table, key)| (table.to_string(), key)).collect()
    }

    pub(super) fn found(&self, tx: &Tx, directory: &Arc<Directory>) -> Result<()> {
        let id = Self::organization_id();
        tx.run("DELETE FROM organizations WHERE id = ? AND stage = 'erased'", [id])?;
        let zone = self.described.organization.time_zone.clone().unwrap_or_default();
        let organization = directory.create(tx, id, self.new_organization().settings(), zone)?;
        self.install(&organization.scope(tx, Actor::Owner), directory)
    }

    fn new_organization(&self) -> NewOrganization {
        let setup::Organization { name, rate_limit_per_minute, .. } =
            self.described.organization.clone();
        NewOrganization { name, rate_limit_per_minute, ..NewOrganization::default() }
    }

    /// Makes an organization with no activity just what the file describes. The file's keys that
    /// work are kept, so that nobody is refused meanwhile.
    pub(super) fn install(&self, before: &Scope, directory: &Arc<Directory>) -> Result<()> {
        let setup::Setup { clock, envelopes, agents, services, webhooks, .. } = &self.described;
        before
            .organization
            .clock
            .restart(clock.start.unwrap_or_else(Timestamp::wall), clock.frozen);
        let scope = &before.organization.scope(before, Actor::Owner);
        scope.save_clock()?;
        scope.save_settings(self.new_organization().settings())?;
        records::delete_all_but_live_below(scope, directory, NAMED_IDS_END)?;
        tables::empty(scope, &["policies", "grants", "services", "webhooks"], scope.org)?;
        let sql = "DELETE FROM agents WHERE organization_id = ? AND id >= ?";
        scope.run(sql, (scope.org, NAMED_IDS_END))?;

        for envelope in envelopes {
            let (id, holders) = (envelope.table.envelope_id(), envelope.agents.clone());
            spend::insert_grant(
                scope,
                &Grant::new(id, holders, envelope.bounds.clone(), scope.now),
            )?;
        }
        for setup::Agent { table, policy, .. } in agents {
            let agent = Agent::new(table.agent_id(), table.name.clone(), policy.clone(), scope.now);
            spend::save_agent(scope, &agent)?;
        }
        for key in &self.keys {
            let credential_id = key.credential_id();
            if records::is_revoked(scope, credential_id)? {
                let name = Some(key.table.name.clone()).filter(|name| !name.is_empty());
                let record = Record { credential_id, name, ..Record::new(key.actor, scope.now) };
                records::issue(scope, directory, &record, key::hash(&key.api_key))?;
            }
        }
        for (_, service) in services {
            spend::create_service(scope, service)?;
        }
        webhooks.iter().try_for_each(|receiver| {
            let webhook = Webhook { created_at: scope.now, ..receiver.webhook.clone() };
            webhooks::store::insert(scope, &webhook, &secret_of(receiver))
        })
    }
}

fn keys_of(setup::Setup { organization, agents, people, .. }: &setup::Setup) -> Vec<Key> {
    let table = Table::new("organization", "");
    let mut keys = vec![
        Key::new(&table, Actor::Owner, &organization.owner_key),
        Key::new(&table, Actor::Merchant, &organization.merchant_key),
    ];
    for agent in agents {
        keys.push(Key::new(&agent.table, Actor::Agent(agent.table.agent_id()), &agent.api_key));
    }
    for person in people {
        let actor = Actor::of(person.role, None).unwrap_or(Actor::Viewer);
        keys.push(Key::new(&person.table, actor, &person.api_key));
    }
    keys
}

fn secret_of(Receiver { table, secret, .. }: &Receiver) -> Secret {
    secret.clone().unwrap_or_else(|| Secret(Sha256::digest(table.to_string()).to_vec()))
}
