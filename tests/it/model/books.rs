//! An independent model of the books. It keeps no totals: every figure is a sum over history.

use std::collections::BTreeSet;

pub const DAY: i64 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Agent(usize),
    Grant(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub max: i64,
    pub approval_above: i64,
    pub per_day: i64,
    pub in_total: i64,
    pub on_expiry: &'static str,
    pub holds_splits: bool,
    pub approvals: usize,
    pub envelope: Option<usize>,
    pub currency: &'static str,
}

pub struct Grant {
    pub id: String,
    pub kind: &'static str,
    pub amount: i64,
    pub currency: &'static str,
    pub is_daily: bool,
    pub ends_at: i64,
    pub parent: Option<usize>,
    /// `None`: every agent.
    pub holder: Option<usize>,
    /// `None`: the owner.
    pub maker: Option<usize>,
    pub is_revoked: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    pub agent: usize,
    pub amount: i64,
    pub currency: &'static str,
    pub merchant: &'static str,
    /// How often it will be charged. `None`: with no end.
    pub times: Option<i64>,
    pub grant: Option<usize>,
    pub wants_proof: bool,
}

#[derive(Default)]
pub struct Authorization {
    pub id: String,
    pub request: Request,
    /// As of its binding or its last approval, whatever envelopes the policies name later.
    pub budgets: Vec<Budget>,
    pub approvers: BTreeSet<usize>,
    pub ttl: i64,
    pub status: &'static str,
    pub expires_at: i64,
    pub bound_at: Option<i64>,
    pub charged: bool,
    pub holds: bool,
    pub spent: i64,
    pub refunded: i64,
    pub outcome: Option<&'static str>,
    /// What its outcome says was paid.
    pub reported: i64,
    /// Whether someone has said what became of the money, by a report, a cancel or a reconciliation.
    pub is_settled: bool,
    pub was_revoked: bool,
    /// The amounts that the owner has reconciled it to.
    pub reconciled: Vec<i64>,
    /// How many of those came before its last refund or report.
    pub outdated: usize,
}

impl Authorization {
    pub fn is_open(&self) -> bool {
        ["active", "pending_approval"].contains(&self.status)
    }

    pub fn ended_in_use(&self) -> bool {
        ["expired", "cancelled"].contains(&self.status) && self.bound_at.is_some()
    }

    pub fn reserved(&self, now: i64) -> i64 {
        let has_proof = self.request.wants_proof && now < self.expires_at;
        let is_held = self.holds && !self.is_settled;
        match self.bound_at.is_some() && (self.status == "active" || has_proof || is_held) {
            true => (self.request.amount - self.spent - self.refunded).max(0),
            false => 0,
        }
    }

    /// What counts as spent if it ends with no trusted word.
    pub fn charge(&self) -> i64 {
        if self.status == "active" && self.charged { self.request.amount } else { 0 }
    }

    /// What its agent has reported, or under `hold` may have paid without a report, unless the
    /// owner has said otherwise. This knows nothing of statuses, expiries or revocations.
    pub fn at_stake(&self) -> i64 {
        match self.outcome {
            _ if !self.reconciled.is_empty() => 0,
            Some(_) => (self.reported - self.refunded).max(0),
            None if self.holds && !self.is_settled => self.request.amount - self.refunded,
            None => 0,
        }
    }
}

#[derive(Default)]
pub struct Books {
    /// Seconds since a midnight.
    pub now: i64,
    pub policies: Vec<Policy>,
    pub paused: Option<usize>,
    /// The agents that are not revoked.
    pub live: Vec<usize>,
    pub grants: Vec<Grant>,
    pub authorizations: Vec<Authorization>,
}

impl Books {
    pub fn lineage(&self, grant: Option<usize>) -> Vec<usize> {
        std::iter::successors(grant, |&grant| self.grants[grant].parent).collect()
    }

    pub fn budgets(&self, request: Request) -> Vec<Budget> {
        let mut budgets = vec![Budget::Agent(request.agent)];
        for n in self.lineage(request.grant) {
            let Grant { holder, maker, .. } = self.grants[n];
            budgets.extend([holder, maker].into_iter().flatten().map(Budget::Agent));
            budgets.push(Budget::Grant(n));
        }
        let envelopes = self.policies_in(&budgets).filter_map(|policy| policy.envelope);
        [Vec::from_iter(envelopes.map(Budget::Grant)), budgets].concat()
    }

    fn policies_in(&self, budgets: &[Budget]) -> impl Iterator<Item = Policy> {
        budgets.iter().filter_map(|budget| match *budget {
            Budget::Agent(n) => Some(self.policies[n]),
            Budget::Grant(_) => None,
        })
    }

    pub fn approvals_required(&self, request: Request) -> usize {
        self.policies_in(&self.budgets(request)).map(|policy| policy.approvals).max().unwrap()
    }

    pub fn currency(&self, budget: Budget) -> &'static str {
        match budget {
            Budget::Agent(n) => self.policies[n].currency,
            Budget::Grant(n) => self.grants[n].currency,
        }
    }

    /// The purchases in the budget's present currency, of today or of all time.
    pub fn counted(
        &self,
        budget: Budget,
        today_only: bool,
    ) -> impl Iterator<Item = &Authorization> {
        self.authorizations.iter().filter(move |made| {
            made.bound_at.is_some_and(|at| !today_only || at / DAY == self.now / DAY)
                && made.request.currency == self.currency(budget)
                && made.budgets.contains(&budget)
        })
    }

    /// What is reserved, and what is spent.
    pub fn held(&self, budget: Budget, today_only: bool) -> (i64, i64) {
        self.counted(budget, today_only).fold((0, 0), |(reserved, spent), made| {
            (reserved + made.reserved(self.now), spent + made.spent)
        })
    }

    /// What the same agent's purchases of the last 24 hours at the same merchant hold or spent.
    pub fn parts(&self, request: Request) -> i64 {
        let place = |request: Request| (request.agent, request.merchant, request.currency);
        let is_part = |made: &&Authorization| {
            place(made.request) == place(request)
                && made.approvers.is_empty()
                && made.bound_at.is_some_and(|at| at + DAY > self.now)
        };
        let part = |made: &Authorization| match made.spent {
            0 => made.reserved(self.now),
            spent => spent,
        };
        self.authorizations.iter().filter(is_part).map(part).sum()
    }

    /// Each limit on a request, with its budget and whether it is for today only.
    pub fn limits(&self, request: Request) -> Vec<(Budget, bool, i64)> {
        let of = |budget| match budget {
            Budget::Agent(n) => {
                let Policy { per_day, in_total, .. } = self.policies[n];
                vec![(budget, true, per_day), (budget, false, in_total)]
            }
            Budget::Grant(n) => vec![(budget, self.grants[n].is_daily, self.grants[n].amount)],
        };
        self.budgets(request).into_iter().flat_map(of).collect()
    }

    pub fn has_ended(&self, grant: usize) -> bool {
        self.lineage(Some(grant))
            .iter()
            .any(|&n| self.grants[n].is_revoked || self.grants[n].ends_at <= self.now)
    }

    /// The status that a binding would get now.
    pub fn decide(&self, request: Request) -> &'static str {
        let exceeds = |(budget, today_only, limit)| {
            let (reserved, spent) = self.held(budget, today_only);
            reserved + spent + request.amount > limit
        };
        let is_foreign = request
            .grant
            .and_then(|n| self.grants[n].holder)
            .is_some_and(|holder| holder != request.agent);
        let denies = |budget| match budget {
            _ if self.currency(budget) != request.currency => true,
            Budget::Agent(n) => self.paused == Some(n) || request.amount > self.policies[n].max,
            Budget::Grant(n) => self.has_ended(n),
        };
        let parts = self.parts(request);
        let needs_approval = |policy: Policy| {
            let is_split =
                parts > 0 && parts + request.amount > policy.approval_above.min(policy.max);
            request.times.is_none_or(|times| times * request.amount > policy.approval_above)
                || (policy.holds_splits && is_split)
        };
        let is_too_much = self.limits(request).into_iter().any(exceeds);
        if is_foreign || is_too_much || self.budgets(request).into_iter().any(denies) {
            "denied"
        } else if self.any_policy(request, needs_approval) {
            "pending_approval"
        } else {
            "active"
        }
    }

    fn any_policy(&self, request: Request, holds: impl Fn(Policy) -> bool) -> bool {
        self.policies_in(&self.budgets(request)).any(holds)
    }

    pub fn activate(&mut self, n: usize) {
        let Authorization { request, ttl, .. } = self.authorizations[n];
        let budgets = self.budgets(request);
        let windows = budgets.iter().filter_map(|budget| match *budget {
            Budget::Agent(_) => None,
            Budget::Grant(grant) => Some(self.grants[grant].ends_at),
        });
        let expires_at = windows.fold(self.now + ttl, i64::min);
        let [charged, holds] = ["charge", "hold"]
            .map(|way| self.any_policy(request, |policy| policy.on_expiry == way));
        let made = &mut self.authorizations[n];
        (made.status, made.bound_at, made.expires_at) = ("active", Some(self.now), expires_at);
        (made.budgets, made.charged, made.holds) = (budgets, charged, holds);
    }

    pub fn advance(&mut self, seconds: i64) {
        self.now += seconds;
        for made in self
            .authorizations
            .iter_mut()
            .filter(|made| made.is_open() && made.expires_at <= self.now)
        {
            (made.spent, made.status) = (made.charge(), "expired");
        }
    }

    pub fn revoke(&mut self, budget: Budget) {
        for (n, grant) in self.grants.iter_mut().enumerate() {
            grant.is_revoked |=
                budget == Budget::Grant(n) || grant.maker.map(Budget::Agent) == Some(budget);
        }
        for made in &mut self.authorizations {
            if made.is_open() && made.budgets.contains(&budget) {
                (made.status, made.was_revoked) = ("cancelled", true);
            }
        }
    }
}
