//! A team that runs its agents' spending: who did what, budgets that bind, and the month's end.

mod approvals;
mod budgets;
mod keys;
mod month;
mod organizations;
mod policies;
mod races;
mod refunds;
mod report;
mod search;
mod secrets;
mod slack;
mod warnings;

use crate::support::*;

const DAY: i64 = 86_400;

impl Org {
    /// Gives the id.
    fn envelope(&self, amount_minor: i64, bounds: Value) -> String {
        let bounds = with(json!({"name": "Team", "amount_minor": amount_minor}), bounds);
        self.owner.post("/api/v1/envelopes", bounds).is(201).str("envelope_id")
    }

    fn budget(&self, id: &str) -> Answer {
        self.owner.get(&budget_path(id)).is(200)
    }

    /// The path of this agent, or of something under it.
    fn agent_path(&self, rest: &str) -> String {
        format!("/api/v1/agents/{}{rest}", self.agent_id)
    }

    fn change_policy(&self, changes: Value) -> Answer {
        self.owner.patch(&self.agent_path("/policy"), changes)
    }

    /// Binds a purchase and reports it as paid.
    fn spend(&self, amount_minor: i64, terms: Value) -> Answer {
        self.succeed(&self.bind_with(amount_minor, terms).authorized()).is(200)
    }

    fn events(&self, kind: &str) -> Vec<Value> {
        let listed = self.owner.get(&format!("/api/v1/events?type={kind}")).is(200);
        listed["data"].as_array().unwrap().clone()
    }

    fn advance_to(&self, moment: &str) {
        self.owner.post("/_sandbox/clock", json!({"advance_to": moment, "frozen": true})).is(200);
    }
}

fn budget_path(id: &str) -> String {
    let kind = match id.split_once('_').unwrap().0 {
        "env" => "envelopes",
        "task" => "tasks",
        _ => "delegations",
    };
    format!("/api/v1/{kind}/{id}")
}

/// Makes a task or a delegation of 1000, and gives its id.
fn make(maker: &Client, kind: &str, bounds: Value) -> String {
    let bounds = with(json!({"name": kind, "amount_minor": 1000}), bounds);
    let made = maker.post(&format!("/api/v1/{kind}s"), bounds).is(201);
    made.str(if kind == "task" { "task_id" } else { "delegated_authority_id" })
}

fn approve(approver: &Client, pending: &Answer) -> Answer {
    approver.post(&pending.path("/approve"), json!({}))
}

/// Each row of a CSV report, by the names of its columns.
fn rows(report: &Answer) -> Vec<std::collections::HashMap<String, String>> {
    let mut reader = csv::Reader::from_reader(report.text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}
