//! An organization in a running server, and the steps that many tests take in one.

use std::sync::Arc;

use super::{Answer, Client, Folder, Server, Value, eventually, json, with};

pub const AUTHORIZE: &str = "/api/v1/authorize";
pub const ORDERS: &str = "/v1/merchant/orders";
pub const QUOTES: &str = "/v1/merchant/quotes";

pub fn purchase(amount_minor: i64) -> Value {
    json!({"mode": "binding", "amount_minor": amount_minor, "merchant": "Amazon"})
}

pub fn sandbox() -> Org {
    sandbox_with(json!({}))
}

/// An organization with this policy and no rate limit. Its clock stands at noon on a Wednesday.
pub fn sandbox_with(policy: Value) -> Org {
    let server = Server::start(&["sandbox"]);
    let ready = server.ready.clone();
    let org = Org::new(server, &ready).another(json!({"policy": policy}));
    org.owner
        .post("/_sandbox/clock", json!({"advance_to": "2100-01-13T12:00:00Z", "frozen": true}))
        .is(200);
    org
}

/// A new file for real use, and its first organization in a server with these flags.
pub fn served(folder: &Folder, flags: &[&str]) -> (String, Org) {
    let (db, ready) = folder.init();
    let org = Org::new(Server::start(&[&["serve", "--db", &db], flags].concat()), &ready);
    (db, org)
}

#[derive(Clone)]
pub struct Org {
    pub server: Arc<Server>,
    pub id: String,
    pub agent_id: String,
    pub admin: Client,
    pub owner: Client,
    pub agent: Client,
    pub merchant: Client,
}

impl Org {
    pub fn new(server: impl Into<Arc<Server>>, ready: &Value) -> Self {
        let (server, text) = (server.into(), |value: &Value| value.as_str().unwrap().to_owned());
        let [admin, owner, agent, merchant] = ["admin", "owner", "agent", "merchant"]
            .map(|role| server.client(&text(&ready["keys"][role])));
        let (id, agent_id) = (text(&ready["organization_id"]), text(&ready["agent_id"]));
        Self { server, id, agent_id, admin, owner, agent, merchant }
    }

    /// The same organization in a server that was started anew.
    pub fn at(&self, server: Server) -> Self {
        let [admin, owner, agent, merchant] =
            [&self.admin, &self.owner, &self.agent, &self.merchant]
                .map(|old| server.client(&old.api_key));
        Self { server: server.into(), admin, owner, agent, merchant, ..self.clone() }
    }

    /// Another in the same server, with no rate limit unless `settings` has one.
    pub fn another(&self, settings: Value) -> Self {
        let settings = with(json!({"rate_limit_per_minute": null}), settings);
        let mut ready = self.admin.post("/admin/organizations", settings).is(201).json;
        ready["keys"]["admin"] = json!(self.admin.api_key);
        Self::new(self.server.clone(), &ready)
    }

    /// The same organization, as a new agent of it.
    pub fn hire(&self, policy: Value) -> Self {
        let hired =
            self.owner.post("/api/v1/agents", json!({"name": "Hired", "policy": policy})).is(201);
        let agent = self.agent.holding(&hired.str("api_key"));
        Self { agent, agent_id: hired.str("agent_id"), ..self.clone() }
    }

    /// The admin's path for this organization, or for one of its actions.
    pub fn admin_path(&self, action: &str) -> String {
        format!("/admin/organizations/{}{action}", self.id)
    }

    pub fn resume(&self) {
        self.admin.post(&self.admin_path("/resume"), json!({})).is(200);
    }

    /// A client with a new key of this role and name.
    pub fn staff(&self, role: &str, name: &str) -> Client {
        let issued = self.owner.post("/api/v1/credentials", json!({"role": role, "name": name}));
        self.owner.holding(&issued.is(201).str("api_key"))
    }

    pub fn set_policy(&self, policy: Value) -> Answer {
        self.owner.send(
            "PUT",
            &format!("/api/v1/agents/{}/policy", self.agent_id),
            policy.to_string(),
        )
    }

    pub fn bind(&self, amount_minor: i64) -> Answer {
        self.bind_with(amount_minor, json!({}))
    }

    pub fn bind_with(&self, amount_minor: i64, terms: Value) -> Answer {
        self.agent.fresh().post(AUTHORIZE, with(purchase(amount_minor), terms))
    }

    pub fn succeed(&self, bound: &Answer) -> Answer {
        self.report(bound, json!({"status": "succeeded"}))
    }

    pub fn report(&self, bound: &Answer, outcome: Value) -> Answer {
        self.agent.post(&bound.path("/outcome"), outcome)
    }

    pub fn rule(&self, ruling: &str, on: &Answer) -> Answer {
        self.owner.post(&on.path(&format!("/{ruling}")), json!({}))
    }

    pub fn refund(&self, paid: &Answer, amount_minor: i64) -> Answer {
        self.owner.fresh().post(&paid.path("/refunds"), json!({"amount_minor": amount_minor}))
    }

    pub fn spending(&self, query: &str) -> Answer {
        self.owner.get(&format!("/api/v1/reports/spending?{query}")).is(200)
    }

    pub fn status_of(&self, bound: &Answer) -> String {
        self.owner.get(&bound.path("")).str("status")
    }

    pub fn wait_for_readiness(&self, status: u16) {
        eventually(|| (self.agent.get("/readyz").status == status).then_some(()));
    }

    /// One of the server's, without its prefix.
    pub fn metric(&self, name: &str) -> i64 {
        let (metrics, name) = (self.admin.get("/metrics").text, format!("semel_{name} "));
        metrics.lines().find_map(|line| line.strip_prefix(&name)?.parse().ok()).unwrap()
    }

    pub fn wait_for_metric(&self, name: &str, value: i64) {
        eventually(|| (self.metric(name) == value).then_some(()));
    }

    /// The agent's reserved and spent money.
    pub fn usage(&self) -> (i64, i64) {
        let usage = self.owner.get(&format!("/api/v1/usage?agent_id={}", self.agent_id)).is(200);
        (usage["reserved_minor"].as_i64().unwrap(), usage["spent_minor"].as_i64().unwrap())
    }

    pub fn authorizations(&self) -> usize {
        self.owner.get("/api/v1/authorizations?limit=1000").count()
    }

    pub fn advance(&self, seconds: i64) {
        self.owner.post("/_sandbox/clock", json!({"advance_seconds": seconds})).is(200);
    }

    pub fn arm(&self, when: &str, action: &str) {
        self.arm_with(when, action, json!({}));
    }

    pub fn arm_with(&self, when: &str, action: &str, rest: Value) {
        self.owner
            .post("/_sandbox/faults", with(json!({"when": when, "do": action}), rest))
            .is(201);
    }

    /// Adds an upstream, and gives a client of its proxy.
    pub fn proxy(&self, url: &str, settings: Value) -> Client {
        let added = self.owner.post("/_sandbox/upstreams", with(json!({"url": url}), settings));
        Client::new(&added.is(201).str("proxy_url"), "")
    }

    /// Lets a fault meet a read that tells of nothing, since a verdict passes only after a fault.
    pub fn meet_a_harmless_fault(&self) {
        self.arm_with("before", "error", json!({"method": "GET", "path": "/api/v1/usage"}));
        self.agent.get("/api/v1/usage").is(503);
    }

    pub fn next_hold(&self) -> String {
        self.owner.get("/_sandbox/holds?wait=60").column("hold_id").remove(0)
    }

    pub fn release(&self, hold: &str, then: &str) {
        self.owner.post(&format!("/_sandbox/holds/{hold}/release"), json!({"then": then})).is(200);
    }

    /// Does `meanwhile` while `first` is held with its key claimed, and then gives what `first` got.
    pub fn while_in_flight<T: Send>(
        &self,
        first: impl FnOnce() -> T + Send,
        meanwhile: impl FnOnce(),
    ) -> T {
        self.arm("in_flight", "hold");
        std::thread::scope(|threads| {
            let (first, hold) = (threads.spawn(first), self.next_hold());
            meanwhile();
            self.release(&hold, "continue");
            first.join().unwrap()
        })
    }
}
