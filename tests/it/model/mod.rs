//! Drives a sandbox with seeded random steps, and compares it with the model after each.
//!
//! `MODEL_SEEDS` tries more seeds. A failure names its seed in the thread's name.

mod books;
mod endings;
mod team;

use std::collections::BTreeSet;

use books::{Authorization, Books, Budget, DAY, Grant, Policy, Request};
use fastrand::Rng;

use crate::support::*;

const STEPS: usize = 350;
const AGENTS: usize = 3;

/// The sandbox's clock starts at this noon, and the model's at the midnight before it.
const MIDNIGHT: &str = "2100-01-13T00:00:00Z";

struct World {
    random: Rng,
    org: Org,
    /// Moves the server's clock on by so many seconds, to this time of the model's.
    advance: Box<dyn Fn(i64, i64)>,
    agents: Vec<Org>,
    approvers: [Client; 2],
    books: Books,
    /// Each used key, with its request and its first answer.
    keys: Vec<(String, Request, Value)>,
}

impl World {
    fn new(seed: u64) -> Self {
        let org = sandbox();
        Self::of(org.clone(), seed, move |seconds, _| org.advance(seconds))
    }

    fn of(org: Org, seed: u64, advance: impl Fn(i64, i64) + 'static) -> Self {
        let approvers = ["Finance", "Legal"].map(|name| org.staff("approver", name));
        let (random, books) = (Rng::with_seed(seed), Books { now: DAY / 2, ..Books::default() });
        let advance = Box::new(advance);
        let mut world =
            Self { random, org, advance, agents: vec![], approvers, books, keys: vec![] };
        (0..AGENTS).for_each(|_| world.hire());
        world
    }

    fn hire(&mut self) {
        let (agent, policy) = (self.agents.len(), self.any_policy());
        self.agents.push(self.org.hire(json!({})));
        self.books.live.push(agent);
        self.books.policies.push(policy);
        self.set_policy(agent, policy);
    }

    fn any_agent(&mut self) -> usize {
        *self.random.choice(&self.books.live).unwrap()
    }

    fn owner(&self) -> &Client {
        &self.org.owner
    }

    fn any_policy(&mut self) -> Policy {
        let mut hundreds = |range| self.random.i64(range) * 100;
        let (max, approval_above, per_day, in_total) =
            (hundreds(6..12), hundreds(3..9), hundreds(5..40), hundreds(30..200));
        let on_expiry = self.random.choice(["charge", "release", "hold", "hold"]).unwrap();
        let holds_splits = self.random.bool();
        let currency = self.any_currency();
        let fits = |n: &usize| {
            let grant = &self.books.grants[*n];
            grant.kind == "envelope" && grant.currency == currency && !self.books.has_ended(*n)
        };
        let envelope =
            (0..self.books.grants.len()).rfind(fits).filter(|_| self.random.u8(..3) == 0);
        Policy {
            max,
            approval_above,
            per_day,
            in_total,
            on_expiry,
            holds_splits,
            approvals: self.random.usize(1..=2),
            envelope,
            currency,
        }
    }

    fn any_currency(&mut self) -> &'static str {
        if self.random.u8(..5) == 0 { "JPY" } else { "USD" }
    }

    fn any_request(&mut self) -> Request {
        let recent = self.books.grants.len().saturating_sub(4)..self.books.grants.len();
        let grant = self.random.choice(recent).filter(|_| self.random.bool());
        let holder =
            grant.and_then(|n| self.books.grants[n].holder).filter(|_| self.random.u8(..8) > 0);
        let agent = holder.filter(|n| self.books.live.contains(n)).unwrap_or(self.any_agent());
        Request {
            agent,
            amount: self.random.i64(1..10) * 100,
            currency: self.books.policies[agent].currency,
            merchant: self.random.choice(["Amazon", "Dell"]).unwrap(),
            times: match self.random.u8(..12) {
                0 => None,
                1 => Some(2),
                _ => Some(1),
            },
            grant,
            wants_proof: self.random.u8(..4) == 0,
        }
    }

    fn set_policy(&mut self, agent: usize, policy: Policy) {
        self.books.policies[agent] = policy;
        let limits = [("day", policy.per_day), ("total", policy.in_total)]
            .map(|(period, amount)| json!({"period": period, "amount_minor": amount}));
        let on_split = if policy.holds_splits { "require_approval" } else { "record" };
        let body = json!({"currency": policy.currency, "commitments": null, "on_split": on_split, "max_amount_minor": policy.max, "approval_above_minor": policy.approval_above, "limits": limits, "on_expiry": policy.on_expiry});
        let envelope_id = policy.envelope.map(|n| &self.books.grants[n].id);
        let team = json!({"approvals_required": policy.approvals, "envelope_id": envelope_id});
        self.agents[agent].set_policy(with(body, team)).is(200);
    }

    fn ask(&self, request: Request, key: &str, more: Value) -> Answer {
        let recurring = match request.times {
            Some(1) => json!(false),
            times => json!({"max_occurrences": times}),
        };
        let terms = json!({"currency": request.currency, "merchant": request.merchant, "recurring": recurring, "proof_audience": request.wants_proof.then_some("shop")});
        let mut body = with(with(purchase(request.amount), terms), more);
        if let Some(Grant { id, kind, .. }) = request.grant.map(|n| &self.books.grants[n]) {
            body[id_member(kind)] = json!(id);
        }
        self.agents[request.agent].agent.key(key).post(AUTHORIZE, body)
    }

    fn dry_run(&self, request: Request) -> String {
        self.ask(request, &new_key(), json!({"mode": "dry_run"})).str("decision")
    }

    fn bind(&mut self) {
        let (request, key, ttl) =
            (self.any_request(), new_key(), self.random.choice([60, 3600, DAY]).unwrap());
        let (foreseen, status) = (self.dry_run(request), self.books.decide(request));
        let answer = self.ask(request, &key, json!({"ttl_seconds": ttl}));
        if answer["status"] == "active" {
            self.assert_room_for(request);
        }
        assert_eq!(
            (answer.str("decision"), answer.str("status")),
            (foreseen, status.into()),
            "{}",
            answer.text
        );
        let (id, expires_at) = (answer.id(), self.books.now + DAY);
        self.books.authorizations.push(Authorization {
            id,
            request,
            budgets: self.books.budgets(request),
            ttl,
            status,
            expires_at,
            ..Authorization::default()
        });
        if status == "active" {
            self.books.activate(self.books.authorizations.len() - 1);
        }
        self.keys.push((key, request, answer.json));
    }

    /// The reported and the unreported money leave room for what the server has just granted.
    fn assert_room_for(&self, granted: Request) {
        for (budget, today_only, limit) in self.books.limits(granted) {
            let counted = self.books.counted(budget, today_only);
            let at_stake: i64 = counted.map(Authorization::at_stake).sum();
            assert!(at_stake + granted.amount <= limit, "{budget:?} has {at_stake} of {limit}");
        }
    }

    fn retry(&mut self, n: usize) {
        let (other, (key, request, first)) = (self.any_request(), &self.keys[n]);
        let replay = self.ask(*request, key, json!({}));
        if !self.books.live.contains(&request.agent) {
            return drop(replay.is(401));
        }
        assert_eq!(replay.json, with(first.clone(), json!({"idempotent_replay": true})));
        assert_eq!(
            replay.header("authorization-status"),
            Some(self.books.authorizations[n].status)
        );
        assert_eq!(replay.header("authorization-outcome"), self.books.authorizations[n].outcome);
        assert_eq!(
            self.ask(other, key, json!({})).status,
            if other == *request { 200 } else { 409 }
        );
    }

    /// Acts on an authorization, and says whether that was allowed, as the model must foresee.
    fn act(&self, n: usize, by: &Client, action: &str, body: Value, is_allowed: bool) -> bool {
        let made = &self.books.authorizations[n];
        let answer = by.post(&format!("/api/v1/authorizations/{}/{action}", made.id), body);
        assert_eq!(answer.status, if is_allowed { 200 } else { 409 }, "{action}: {}", answer.text);
        is_allowed
    }

    fn grant(&mut self) {
        let is_open = |&n: &usize| {
            let is_held =
                self.books.grants[n].holder.is_none_or(|by| self.books.live.contains(&by));
            is_held && !self.books.has_ended(n) && self.books.lineage(Some(n)).len() < 4
        };
        let parent = self.random.choice(0..self.books.grants.len()).filter(is_open);
        let (anyone, holder) = (self.any_agent(), self.any_agent());
        let maker = parent.map(|n| self.books.grants[n].holder.unwrap_or(anyone));
        let (kind, holder, link) = match parent.map(|n| &self.books.grants[n]) {
            None => ("envelope", None, json!({})),
            Some(parent) if parent.kind == "envelope" && self.random.bool() => {
                ("task", maker, json!({"envelope_id": parent.id}))
            }
            Some(parent) => (
                "delegation",
                Some(holder),
                json!({"parent_id": parent.id, "agent_id": self.agents[holder].agent_id}),
            ),
        };
        let (amount, is_daily, ends_at) = (
            self.random.i64(5..25) * 100,
            self.random.bool(),
            self.books.now + self.random.i64(1..8 * DAY),
        );
        let expires_at =
            MIDNIGHT.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(ends_at);
        let currency = self.any_currency();
        let bounds = json!({"name": kind, "currency": currency, "amount_minor": amount, "period": if is_daily { "day" } else { "total" }, "expires_at": expires_at.to_string()});
        let client = maker.map_or(self.owner(), |maker| &self.agents[maker].agent);
        let id = client
            .post(&format!("/api/v1/{kind}s"), with(bounds, link))
            .is(201)
            .str(&id_member(kind));
        self.books.grants.push(Grant {
            id,
            kind,
            amount,
            currency,
            is_daily,
            ends_at,
            parent,
            holder,
            maker,
            is_revoked: false,
        });
    }

    /// By preference, one in which a purchase is under way.
    fn revoke_grant(&mut self) {
        let active = self.books.authorizations.iter().filter(|made| made.status == "active");
        let in_use = active.filter_map(|made| made.request.grant).next_back();
        let Some(n) = in_use.or(self.random.choice(0..self.books.grants.len())) else { return };
        let Grant { id, kind, .. } = &self.books.grants[n];
        self.owner().post(&format!("/api/v1/{kind}s/{id}/revoke"), json!({})).is(200);
        self.books.revoke(Budget::Grant(n));
    }

    /// Another is hired in its place.
    fn revoke_agent(&mut self) {
        let agent = self.books.live.remove(self.random.usize(..AGENTS));
        let path = format!("/api/v1/agents/{}/revoke", self.agents[agent].agent_id);
        self.owner().post(&path, json!({})).is(200);
        self.books.revoke(Budget::Agent(agent));
        self.books.paused.take_if(|paused| *paused == agent);
        self.hire();
    }

    /// Tightens one rule, which must authorize nothing new, and then changes the policy at will.
    fn change_policy(&mut self) {
        let requests = [(); 4].map(|()| self.any_request());
        let refused = Vec::from_iter(
            requests.into_iter().filter(|request| self.dry_run(*request) != "AUTHORIZED"),
        );
        let (agent, next) = (self.any_agent(), self.any_policy());
        let mut tighter = self.books.policies[agent];
        let Policy { max, approval_above, per_day, in_total, .. } = &mut tighter;
        *self.random.choice([max, approval_above, per_day, in_total]).unwrap() /= 2;
        self.set_policy(agent, tighter);
        assert!(refused.into_iter().all(|request| self.dry_run(request) != "AUTHORIZED"));
        self.set_policy(agent, next);
    }

    fn step(&mut self) {
        let count = self.books.authorizations.len();
        match (self.random.u8(..26), self.random.choice(count.saturating_sub(6)..count)) {
            (0..2, Some(_)) => {
                let n = self.random.usize(..count);
                self.retry(n);
            }
            (2, Some(n)) => self.cancel(n),
            (3 | 4 | 13, Some(n)) => self.report(n),
            (5..7 | 14, Some(n)) => self.rule(n),
            (15, Some(n)) => self.refund(n),
            (16, _) => self.change_grant(),
            (17, _) if self.books.paused.is_some() || self.random.bool() => self.pause_or_resume(),
            (18, _) => self.compare_report(),
            (7, Some(n)) => self.reconcile(n),
            (8..10, _) => self.grant(),
            (10, _) if self.random.u8(..4) == 0 => self.revoke_agent(),
            (10, _) => self.revoke_grant(),
            (11, _) => self.change_policy(),
            (12, _) => {
                let seconds = self.random.choice([59, 60, 3600, DAY / 2, DAY]).unwrap();
                self.books.advance(seconds);
                (self.advance)(seconds, self.books.now);
            }
            _ => self.bind(),
        }
    }

    fn compare(&self) {
        let held = |shown: &Value| {
            (shown["reserved_minor"].as_i64().unwrap(), shown["spent_minor"].as_i64().unwrap())
        };
        for (n, agent) in self.agents.iter().enumerate() {
            let usage = self.owner().get(&format!("/api/v1/usage?agent_id={}", agent.agent_id));
            assert_eq!(
                [held(&usage["limits"][0]), held(&usage.json)],
                [true, false].map(|today| self.books.held(Budget::Agent(n), today))
            );
        }
        for kind in ["envelope", "task", "delegation"] {
            let listed = self.owner().get(&format!("/api/v1/{kind}s"));
            let grants =
                self.books.grants.iter().enumerate().rev().filter(|(_, grant)| grant.kind == kind);
            let expected =
                grants.map(|(n, grant)| self.books.held(Budget::Grant(n), grant.is_daily));
            assert_eq!(
                Vec::from_iter(listed["data"].as_array().unwrap().iter().map(held)),
                Vec::from_iter(expected)
            );
        }
        let listed = self.owner().get("/api/v1/authorizations?limit=15");
        let latest = self.books.authorizations.iter().rev();
        for (shown, made) in listed["data"].as_array().unwrap().iter().zip(latest) {
            let figures = (made.reserved(self.books.now), made.spent);
            assert_eq!((&shown["status"], held(shown)), (&json!(made.status), figures), "{shown}");
            if made.outcome.is_some() && made.reconciled.is_empty() && !made.charged {
                assert_eq!(
                    shown["spent_minor"],
                    made.at_stake(),
                    "it is not counted once: {shown}"
                );
            }
        }
    }
}

fn id_member(kind: &str) -> String {
    if kind == "delegation" { "delegated_authority_id".to_owned() } else { format!("{kind}_id") }
}

#[test]
fn the_server_agrees_with_the_model_after_every_step() {
    let mut seen = BTreeSet::new();
    for seed in 0..std::env::var("MODEL_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) {
        let run = move || {
            let mut world = World::new(seed);
            for _ in 0..STEPS {
                world.step();
                world.compare();
            }
            Vec::from_iter(world.books.authorizations.iter().flat_map(cases_in))
        };
        let thread = std::thread::Builder::new().name(format!("seed {seed}")).spawn(run);
        seen.extend(thread.unwrap().join().unwrap());
    }
    let wanted = [
        "cancelled",
        "consumed",
        "denied",
        "expired",
        "late",
        "endless",
        "charged",
        "JPY",
        "refunded",
        "two approvals",
        "policy's envelope",
        "overpaid",
        "held after a crash",
        "reported after a crash",
        "held after a revocation",
        "reported after a revocation",
        "cancelled with a proof",
    ];
    assert!(wanted.iter().all(|case| seen.contains(case)), "{seen:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_follower_has_the_leaders_tables_after_the_models_histories() {
    use crate::support::cluster::{Cluster, Seat, assert_files_agree};
    let Some(postgres) = postgres::Postgres::start() else { return };
    let midnight = MIDNIGHT.parse::<jiff::Timestamp>().unwrap().as_second();
    for seed in 0..std::env::var("MODEL_SEEDS").map_or(2, |seeds| seeds.parse().unwrap()) {
        let (cluster, seat) =
            (Cluster::at(&format!("{}?schema=s{seed}", postgres.url())), Seat::new());
        seat.machine.stop_clock_at(midnight + DAY / 2);
        let (leader, follower) =
            (cluster.start(seat.clone(), &cluster.url).once_ready(), cluster.join());
        let advance = move |_, now| seat.machine.stop_clock_at(midnight + now);
        let mut world = World::of(follower.org.another(json!({"policy": {}})), seed, advance);
        (0..STEPS).for_each(|_| world.step());
        world.compare();
        assert_files_agree(&[&leader.seat.db, &follower.seat.db]);
        assert!(!follower.org.server.log().contains("does not fit the log"));
    }
}

/// What an authorization is an example of, so that the seeds are known to reach each case.
fn cases_in(made: &Authorization) -> impl Iterator<Item = &'static str> + use<> {
    let (is_held, is_paid) = (made.holds && !made.is_settled, made.holds && made.reported > 0);
    let cases = [
        (made.status, true),
        (made.request.currency, made.spent > 0),
        ("late", made.status == "expired" && made.outcome.is_some()),
        ("endless", made.request.times.is_none() && made.bound_at.is_some()),
        ("charged", made.charged && made.outcome == Some("succeeded")),
        ("overpaid", made.holds && made.reported > made.request.amount),
        ("held after a crash", is_held && made.status == "expired"),
        ("reported after a crash", is_paid && made.status == "expired"),
        ("held after a revocation", is_held && made.was_revoked),
        ("reported after a revocation", is_paid && made.was_revoked),
        (
            "cancelled with a proof",
            made.ended_in_use() && made.is_settled && made.request.wants_proof,
        ),
        ("refunded", made.refunded > 0),
        ("two approvals", made.approvers.len() == 2 && made.bound_at.is_some()),
        (
            "policy's envelope",
            made.spent > 0 && made.request.grant.is_none() && made.budgets.len() > 1,
        ),
    ];
    cases.into_iter().filter_map(|(case, holds)| holds.then_some(case))
}
