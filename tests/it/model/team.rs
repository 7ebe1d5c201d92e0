//! The steps that a team's people take: approvals, refunds, pauses, edits and reports.

use std::collections::BTreeMap;

use super::World;
use super::books::Grant;
use crate::support::*;

impl World {
    pub fn rule(&mut self, n: usize) {
        let is_pending = |made: &super::Authorization| made.status == "pending_approval";
        let n = self.books.authorizations.iter().rposition(is_pending).unwrap_or(n);
        let made = &self.books.authorizations[n];
        let person = self.random.usize(..self.approvers.len());
        let approves = self.random.u8(..6) > 0;
        let mut approvers = made.approvers.clone();
        let is_new = approvers.insert(person);
        let is_enough = approvers.len() >= self.books.approvals_required(made.request);
        let is_allowed = is_pending(made) && (!approves || is_new || is_enough);
        let action = if approves { "approve" } else { "reject" };
        if !self.act(n, &self.approvers[person], action, json!({}), is_allowed) {
            return;
        }
        if !approves || (is_enough && self.books.decide(made.request) == "denied") {
            self.books.authorizations[n].status = "denied";
        } else {
            self.books.authorizations[n].approvers = approvers;
            if is_enough {
                self.assert_room_for(self.books.authorizations[n].request);
                self.books.activate(n);
            }
        }
    }

    pub fn refund(&mut self, n: usize) {
        let paid = self.books.authorizations.iter().rposition(|made| made.spent > 0);
        let made = &mut self.books.authorizations[paid.filter(|_| self.random.bool()).unwrap_or(n)];
        let amount = self.random.choice([1, 100, made.spent.max(1), made.spent + 1]).unwrap();
        let path = format!("/api/v1/authorizations/{}/refunds", made.id);
        let owner = self.org.owner.fresh();
        let [_, retry] = [(); 2].map(|()| owner.post(&path, json!({"amount_minor": amount})));
        if made.bound_at.is_none() || made.is_open() {
            retry.refused(409, "authorization_not_settled");
        } else if amount > made.spent {
            retry.refused(422, "refund_exceeds_spent");
        } else {
            retry.is(201);
            made.spent -= amount;
            made.refunded += amount;
            made.outdated = made.reconciled.len();
        }
    }

    /// One agent at most is paused at a time, so that the others keep the books moving.
    pub fn pause_or_resume(&mut self) {
        let (agent, action) = match self.books.paused.take() {
            Some(paused) => (paused, "resume"),
            None => (self.any_agent(), "pause"),
        };
        self.books.paused = Some(agent).filter(|_| action == "pause");
        let path = format!("/api/v1/agents/{}/{action}", self.agents[agent].agent_id);
        self.owner().post(&path, json!({})).is(200);
    }

    pub fn change_grant(&mut self) {
        let is_open = |n: &usize| !self.books.has_ended(*n);
        let open = Vec::from_iter((0..self.books.grants.len()).filter(is_open));
        let Some(n) = self.random.choice(open) else { return };
        let (by, amount) = (self.any_agent(), self.random.i64(0..30) * 100);
        let Grant { id, kind, maker, .. } = &self.books.grants[n];
        let change = |client: &Client| {
            client.patch(&format!("/api/v1/{kind}s/{id}"), json!({"amount_minor": amount}))
        };
        assert_eq!(change(&self.agents[by].agent).status == 200, *maker == Some(by));
        change(self.owner()).is(200);
        self.books.grants[n].amount = amount;
    }

    /// The entries of every day add up to what each agent has spent, in each currency.
    pub fn compare_report(&self) {
        let mut unreported = BTreeMap::new();
        for made in &self.books.authorizations {
            let agent_id = &*self.agents[made.request.agent].agent_id;
            *unreported.entry((agent_id, made.request.currency)).or_insert(0) += made.spent;
        }
        let sums = self.org.spending("from=2100-01-01&group_by=agent");
        for sum in sums["data"].as_array().unwrap() {
            let group = (sum["key"].as_str().unwrap(), sum["currency"].as_str().unwrap());
            *unreported.get_mut(&group).unwrap() -= sum["amount_minor"].as_i64().unwrap();
        }
        assert!(unreported.values().all(|left| *left == 0), "{unreported:?}");
    }
}
