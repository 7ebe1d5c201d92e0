//! The writes that take a server from what it has to what a setup describes. It is a pure function
//! of the two, so a second run after a cut one plans just what is left.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::survey::{Survey, is_live, text};
use super::{Agent, Envelope, Person, Receiver, Setup, Table};
use crate::service::spend::Service;
use crate::service::{Code, Error};
use crate::value::text::{fold, quoted};

/// One request. Where its path or body has an id, it is the one that a sandbox would give.
pub struct Write {
    pub table: Table,
    /// What it does, such as `make` or `change amount_minor from 1 to 2`.
    pub does: String,
    pub method: &'static str,
    pub path: String,
    pub body: Value,
    /// The version that an edit rests on.
    pub version: Option<i64>,
    /// What tells it from an equal write that was made and undone earlier. It goes into the
    /// idempotency key, and none of a plan's own creations changes it.
    pub history: Value,
    /// The field of the answer that has the id of what it makes, and a sandbox's id for that.
    pub makes: Option<(&'static str, String)>,
}

impl Write {
    fn make(table: &Table, path: &str, body: Value, history: Value) -> Self {
        let (table, does, path) = (table.clone(), "make".to_owned(), path.to_owned());
        Self { table, does, method: "POST", path, body, version: None, history, makes: None }
    }
}

pub struct Plan<'a> {
    setup: &'a Setup,
    survey: &'a Survey,
    pub writes: Vec<Write>,
    /// The server's id for each id that a sandbox would give.
    pub ids: HashMap<String, String>,
    /// What is left as it is.
    pub notes: Vec<String>,
    /// With any of these, nothing may be written.
    pub mistakes: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(setup: &'a Setup, survey: &'a Survey) -> Self {
        let (writes, ids, notes, mistakes) = Default::default();
        let mut plan = Self { setup, survey, writes, ids, notes, mistakes };
        plan.organization();
        // Whether a server takes a webhook's address cannot be known beforehand, so those go first.
        setup.webhooks.iter().for_each(|receiver| plan.webhook(receiver));
        let versions = Vec::from_iter(setup.envelopes.iter().map(|one| plan.envelope(one)));
        setup.agents.iter().for_each(|agent| plan.agent(agent));
        for (envelope, (holders, version)) in setup.envelopes.iter().zip(versions) {
            plan.holders(envelope, &holders, version);
        }
        setup.people.iter().for_each(|person| plan.person(person));
        setup.services.iter().for_each(|(table, service)| plan.service(table, service));
        plan.note_the_rest();
        plan
    }

    /// A copy with the server's ids, as far as they are known, in the place of a sandbox's.
    pub fn with_ids(&self, value: &Value) -> Value {
        match value {
            Value::String(id) => self.ids.get(id).map_or(value.clone(), |known| json!(known)),
            Value::Array(items) => items.iter().map(|item| self.with_ids(item)).collect(),
            Value::Object(all) => all.iter().map(|(name, it)| (name, self.with_ids(it))).collect(),
            plain => plain.clone(),
        }
    }

    fn mistake(&mut self, table: &Table, refusal: &Error) {
        self.mistakes.push(table.mistake(&self.setup.file, refusal));
    }

    /// The one live thing on the server that a table stands for.
    fn find(
        &mut self,
        table: &Table,
        among: &'a [Value],
        is_it: impl Fn(&Value) -> bool,
    ) -> Option<&'a Value> {
        let found = Vec::from_iter(among.iter().filter(|one| is_live(one) && is_it(one)));
        if found.len() > 1 {
            let problem = format!("the server has {} of these. Remove all but one.", found.len());
            self.mistake(table, &Code::InvalidRequest.because(problem));
        }
        found.first().copied()
    }

    /// Plans an edit, if any field of `wanted` differs from what the server has.
    fn change(
        &mut self,
        table: &Table,
        has: &Value,
        wanted: Value,
        path: String,
    ) -> Option<&mut Write> {
        let known = self.with_ids(&wanted);
        let differing =
            Vec::from_iter(known.as_object()?.iter().filter(|(name, it)| has[name] != **it));
        let names = (!differing.is_empty()).then(|| self.names_by_id())?;
        let shown = |value: &Value| match value {
            Value::Null => "none".to_owned(),
            _ => names.iter().fold(value.to_string(), |all, (id, name)| all.replace(id, name)),
        };
        let changes = differing.into_iter().map(|(field, to)| {
            // The file writes `envelope` and `agents`.
            format!("{} from {} to {}", field.replace("_id", ""), shown(&has[field]), shown(to))
        });
        let does = format!("change {}", Vec::from_iter(changes).join(", "));
        let write = Write::make(table, &path, wanted, Value::Null);
        self.writes.push(Write { does, method: "PATCH", ..write });
        self.writes.last_mut()
    }

    /// The file's name for each id, be it the server's or a sandbox's.
    fn names_by_id(&self) -> Vec<(String, String)> {
        let agents = self.setup.agents.iter().map(|one| (json!(one.table.agent_id()), &one.table));
        let envelopes =
            self.setup.envelopes.iter().map(|one| (json!(one.table.envelope_id()), &one.table));
        let named = |(id, table): (Value, &Table)| {
            (self.with_ids(&id).to_string(), json!(table.name).to_string())
        };
        agents.chain(envelopes).map(named).collect()
    }

    fn organization(&mut self) {
        let (wanted, has) = (&self.setup.organization, &self.survey.organization);
        let table = Table::new("organization", "");
        let zone = text(has, "time_zone");
        if wanted.time_zone.as_ref().is_some_and(|wanted| wanted.name() != zone) {
            let problem = format_args!("is {zone} on the server, and can never be changed");
            self.mistake(&table, &Error::invalid("time_zone", problem));
        }
        let name = wanted.name.as_ref().map(|name| json!(name));
        let rate_limit = wanted.rate_limit_per_minute.map(|limit| json!(limit));
        for (field, wanted) in [("name", name), ("rate_limit_per_minute", rate_limit)] {
            if wanted.is_some_and(|wanted| wanted != has[field]) {
                let has = &has[field];
                self.notes
                    .push(format!("{table}: {field} is {has}, which only the admin can change"));
            }
        }
    }

    fn webhook(&mut self, Receiver { table, webhook, .. }: &Receiver) {
        let Survey { webhooks, webhook_deleted, webhook_updated, .. } = self.survey;
        let Some(has) = self.find(table, webhooks, |one| one["url"] == webhook.url) else {
            let body =
                json!({"url": webhook.url, "format": webhook.format, "types": webhook.types});
            return self.writes.push(Write::make(
                table,
                "/webhooks",
                body,
                webhook_deleted.clone(),
            ));
        };
        let path = format!("/webhooks/{}", text(has, "webhook_id"));
        let wanted = json!({"format": webhook.format, "types": webhook.types});
        if let Some(edit) = self.change(table, has, wanted, path) {
            edit.history = webhook_updated.clone();
        }
    }

    /// Gives who may use it after these writes, and the version that it then has.
    fn envelope(&mut self, Envelope { table, bounds, agents }: &Envelope) -> (Value, i64) {
        let (id, mut wanted, planned) = (table.envelope_id(), json!(bounds), self.writes.len());
        let after = match self.find(table, &self.survey.envelopes, has_name(&table.name)) {
            None => {
                // Its agents may not exist yet, so it starts with none.
                wanted["agent_ids"] = json!(agents.as_ref().map(|_| [0; 0]));
                let holders = wanted["agent_ids"].clone();
                let others = self.others(&self.survey.envelopes, "envelope_id");
                let make = Write::make(table, "/envelopes", wanted, others);
                self.writes.push(Write { makes: Some(("envelope_id", id.to_string())), ..make });
                (holders, 1)
            }
            Some(has) => {
                self.ids.insert(id.to_string(), text(has, "envelope_id").to_owned());
                for fixed in ["name", "currency", "period"] {
                    let given = wanted.as_object_mut().and_then(|all| all.shift_remove(fixed));
                    if fixed != "name" && given.as_ref() != Some(&has[fixed]) {
                        let problem = format_args!(
                            "is {} on the server, and cannot be changed. Give the envelope a new name",
                            text(has, fixed)
                        );
                        self.mistake(table, &Error::invalid(fixed, problem));
                    }
                }
                let mut version = has["version"].as_i64().unwrap_or_default();
                if let Some(edit) = self.change(table, has, wanted, format!("/envelopes/{id}")) {
                    (edit.version, version) = (Some(version), version + 1);
                }
                (has["agent_ids"].clone(), version)
            }
        };
        if self.writes.len() > planned {
            self.ensure_unexpired(table, id.to_string());
        }
        after
    }

    /// A server neither makes nor edits an envelope that has expired, nor puts an agent in one.
    fn ensure_unexpired(&mut self, user: &Table, envelope_id: String) {
        let all = &self.setup.envelopes;
        let envelope = all.iter().find(|one| one.table.envelope_id().to_string() == envelope_id);
        if let Some(Envelope { table, bounds, .. }) = envelope
            && bounds.check(self.survey.now).is_err()
        {
            let problem = format_args!("has passed, so {user} cannot be made or changed");
            self.mistake(table, &Error::invalid("expires_at", problem));
        }
    }

    fn holders(&mut self, Envelope { table, agents, .. }: &Envelope, has: &Value, version: i64) {
        let set =
            |ids: &Value| Some(BTreeSet::from_iter(ids.as_array()?.iter().map(Value::to_string)));
        if set(&self.with_ids(&json!(agents))) == set(has) {
            return;
        }
        let (id, wanted) = (table.envelope_id(), json!({"agent_ids": agents}));
        let path = format!("/envelopes/{id}");
        if let Some(edit) = self.change(table, &json!({"agent_ids": has}), wanted, path) {
            edit.version = Some(version);
        }
        self.ensure_unexpired(table, id.to_string());
    }

    fn agent(&mut self, Agent { table, policy, .. }: &Agent) {
        let id = table.agent_id();
        let found = self.find(table, &self.survey.agents, has_name(&table.name));
        let envelope = json!(policy.envelope_id);
        if found.is_none_or(|has| has["policy"]["envelope_id"] != self.with_ids(&envelope)) {
            self.ensure_unexpired(table, envelope.as_str().unwrap_or_default().to_owned());
        }
        let Some(has) = found else {
            let body = json!({"name": table.name, "policy": policy});
            let others = self.others(&self.survey.agents, "agent_id");
            let make = Write::make(table, "/agents", body, others);
            return self.writes.push(Write { makes: Some(("agent_id", id.to_string())), ..make });
        };
        self.ids.insert(id.to_string(), text(has, "agent_id").to_owned());
        let path = format!("/agents/{id}/policy");
        if let Some(edit) = self.change(table, &has["policy"], json!(policy), path) {
            (edit.method, edit.version) = ("PUT", has["policy_version"].as_i64());
        }
        let is_its_key = |key: &Value| key["agent_id"] == has["agent_id"];
        self.key(table, is_its_key, json!({"role": "agent", "agent_id": id}));
    }

    fn person(&mut self, Person { table, role, .. }: &Person) {
        let is_theirs = |key: &Value| key["role"] == role.word() && has_name(&table.name)(key);
        self.key(table, is_theirs, json!({"role": role, "name": table.name}));
    }

    /// Issues a key, unless one works.
    fn key(&mut self, table: &Table, is_theirs: impl Fn(&Value) -> bool, body: Value) {
        let theirs = self.survey.credentials.iter().filter(|key| is_theirs(key));
        let (working, ended): (Vec<_>, Vec<_>) = theirs.partition(|key| self.survey.works(key));
        match working[..] {
            [] => {
                let ended = ended.iter().map(|key| key["credential_id"].clone()).collect();
                let issue = Write::make(table, "/credentials", body, ended);
                self.writes.push(Write { does: "issue a key".to_owned(), ..issue });
            }
            [only] if only["last_used_at"].is_null() => self.notes.push(format!(
                "{table}: its key has never been used. If it was lost, revoke {} and apply again",
                text(only, "credential_id")
            )),
            _ => {}
        }
    }

    fn service(&mut self, table: &Table, service: &Service) {
        let Survey { services, service_updated, .. } = self.survey;
        let Some(has) = self.find(table, services, |one| one["service_id"] == table.name) else {
            return self.writes.push(Write::make(table, "/services", json!(service), Value::Null));
        };
        let wanted = json!({"merchant": service.merchant, "amount_minor": service.amount_minor});
        if let Some(edit) = self.change(table, has, wanted, format!("/services/{}", table.name)) {
            edit.history = service_updated.clone();
        }
    }

    /// Whether the file has a table for an agent or an envelope.
    fn is_in_file(&self, thing: &Value, id: &str) -> bool {
        let agents = self.setup.agents.iter().map(|one| &one.table).filter(|_| id == "agent_id");
        let envelopes =
            self.setup.envelopes.iter().map(|one| &one.table).filter(|_| id != "agent_id");
        is_live(thing) && agents.chain(envelopes).any(|table| has_name(&table.name)(thing))
    }

    /// The ids of the agents or envelopes that are revoked, or are not in the file.
    fn others(&self, all: &[Value], id: &str) -> Value {
        all.iter().filter(|one| !self.is_in_file(one, id)).map(|one| one[id].clone()).collect()
    }

    fn note_the_rest(&mut self) {
        let (setup, survey) = (self.setup, self.survey);
        for Envelope { table, .. } in &setup.envelopes {
            let id = Some(table.envelope_id());
            if setup.agents.iter().all(|agent| agent.policy.envelope_id != id) {
                self.notes.push(format!(
                    "{table}: no agent's policy names it, so it limits only the purchases that do"
                ));
            }
        }
        let mut rest = Vec::new();
        for (noun, all, id) in
            [("agent", &survey.agents, "agent_id"), ("envelope", &survey.envelopes, "envelope_id")]
        {
            let others = all.iter().filter(|one| is_live(one) && !self.is_in_file(one, id));
            rest.extend(others.map(|one| described(noun, one, id)));
        }
        for key in survey.credentials.iter().filter(|key| survey.works(key)) {
            let (role, is_it) = (text(key, "role"), |one: &Person| has_name(&one.table.name)(key));
            let is_in_file = setup.people.iter().any(|one| one.role.word() == role && is_it(one));
            if ["approver", "viewer"].contains(&role) && !is_in_file {
                rest.push(described(role, key, "credential_id"));
            }
        }
        for service in survey.services.iter().map(|one| text(one, "service_id")) {
            if setup.services.iter().all(|(table, _)| table.name != service) {
                rest.push(format!("the service {service}"));
            }
        }
        // Any part of a URL may be a secret.
        for webhook in &survey.webhooks {
            if setup.webhooks.iter().all(|one| webhook["url"] != one.webhook.url) {
                rest.push(format!("the webhook {}", text(webhook, "webhook_id")));
            }
        }
        self.notes
            .extend(rest.iter().map(|thing| format!("not in the file, and left alone: {thing}")));
    }
}

fn has_name(name: &str) -> impl Fn(&Value) -> bool {
    let folded = fold(name);
    move |thing| fold(text(thing, "name")) == folded
}

fn described(noun: &str, thing: &Value, id: &str) -> String {
    format!("the {noun} {}, {}", quoted(text(thing, "name")), text(thing, id))
}
