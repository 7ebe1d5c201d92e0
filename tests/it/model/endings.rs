//! The steps that say what became of money: cancels, reports and reconciliations.
//!
//! An agent that crashes before it reports takes none of them, or takes one much later.

use super::World;
use super::books::Authorization;
use crate::support::*;

impl World {
    /// Often one that has ended with no word on it, and otherwise the `n`th.
    fn perhaps_unreported(&mut self, n: usize) -> usize {
        let is_unreported = |made: &Authorization| {
            let is_live = self.books.live.contains(&made.request.agent);
            is_live && made.ended_in_use() && !made.is_settled
        };
        let last = self.books.authorizations.iter().rposition(is_unreported);
        last.filter(|_| self.random.u8(..3) == 0).unwrap_or(n)
    }

    pub fn cancel(&mut self, n: usize) {
        let n = self.perhaps_unreported(n);
        let made = &self.books.authorizations[n];
        let by_owner = self.random.bool() || !self.books.live.contains(&made.request.agent);
        let by = if by_owner { self.owner() } else { &self.agents[made.request.agent].agent };
        let is_unpaid = made.is_open() || (made.ended_in_use() && made.outcome.is_none());
        if self.act(n, by, "cancel", json!({}), is_unpaid || made.status == "cancelled") {
            let made = &mut self.books.authorizations[n];
            made.is_settled = true;
            if made.is_open() {
                made.spent = if by_owner { 0 } else { made.charge() };
                made.status = "cancelled";
            }
        }
    }

    /// Half of the reports say that they may be late, and a third are of more than was authorized.
    pub fn report(&mut self, n: usize) {
        let (n, late) = (self.perhaps_unreported(n), self.random.bool());
        let made = &self.books.authorizations[n];
        if !self.books.live.contains(&made.request.agent) {
            return self.reconcile(n);
        }
        let status = if self.random.u8(..4) == 0 { "failed" } else { "succeeded" };
        let amount = self.random.i64(1..=made.request.amount * 3 / 2);
        let is_taken_late = (late || made.holds) && made.ended_in_use() && made.outcome.is_none();
        let body = json!({"status": status, "amount_minor": amount, "late": late});
        let agent = &self.agents[made.request.agent].agent;
        if self.act(n, agent, "outcome", body, made.status == "active" || is_taken_late) {
            let made = &mut self.books.authorizations[n];
            made.reported = if status == "failed" { 0 } else { amount };
            made.spent = made.spent.max(made.reported - made.refunded).max(made.charge());
            (made.outcome, made.is_settled) = (Some(status), true);
            made.outdated = made.reconciled.len();
            if made.status == "active" {
                made.status = "consumed";
            }
        }
    }

    /// Half of the time, the owner's last reconciliation is sent again.
    pub fn reconcile(&mut self, n: usize) {
        let made = &self.books.authorizations[n];
        let repeated = made.reconciled.last().filter(|_| self.random.bool()).copied();
        let spent = repeated.unwrap_or(self.random.i64(0..1500));
        let undoes = spent != made.spent && made.reconciled[..made.outdated].contains(&spent);
        let is_allowed = made.bound_at.is_some() && !made.is_open() && !undoes;
        if self.act(n, self.owner(), "reconcile", json!({"amount_minor": spent}), is_allowed) {
            let made = &mut self.books.authorizations[n];
            (made.spent, made.is_settled) = (spent, true);
            made.reconciled.push(spent);
        }
    }
}
