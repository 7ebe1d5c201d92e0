//! An authorization as the API shows it, and what a model should do about it.

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::Told;
use crate::spend::{Decision, Execution, OutcomeStatus, ReasonCode, Status, Terms};
use crate::value::id::AuthorizationId;
use crate::value::{FreeForm, Object, json, text};

/// The members of an authorization that a model is shown.
const SHOWN: [&str; 13] = [
    "authorization_id",
    "status",
    "decision",
    "amount_minor",
    "currency",
    "merchant",
    "reasons",
    "missing",
    "expires_at",
    "outcome",
    "spent_minor",
    "approvals_required",
    "proof",
];

#[derive(Deserialize)]
pub struct State {
    /// This and the status are `None` on a dry run.
    pub authorization_id: Option<AuthorizationId>,
    pub status: Option<Status>,
    pub decision: Decision,
    pub missing: Vec<String>,
    pub outcome: Option<Outcome>,
    pub idempotency_key: Option<String>,
    pub answer: Option<FreeForm>,
    #[serde(default)]
    pub idempotent_replay: bool,
    spent_minor: i64,
    reasons: Vec<Reason>,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub status: OutcomeStatus,
    pub amount_minor: i64,
    pub reference: Option<String>,
}

#[derive(Deserialize)]
struct Reason {
    code: String,
}

pub struct Purchase {
    pub state: State,
    /// The whole answer, which has the terms among its members.
    pub terms: Terms,
}

impl<'de> Deserialize<'de> for Purchase {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let FreeForm(members) = FreeForm::deserialize(from)?;
        let state = json::typed(&members).map_err(serde::de::Error::custom)?;
        Ok(Self { state, terms: Terms::stored(members) })
    }
}

impl Purchase {
    pub fn is(&self, status: Status) -> bool {
        self.state.status == Some(status)
    }

    /// A refund does not undo this.
    pub fn was_paid(&self) -> bool {
        self.state
            .outcome
            .as_ref()
            .is_some_and(|outcome| outcome.status == OutcomeStatus::Succeeded)
    }

    pub fn has_spent(&self) -> bool {
        self.was_paid() || self.state.spent_minor > 0
    }

    pub fn was_rejected(&self) -> bool {
        self.state.reasons.iter().any(|reason| reason.code == ReasonCode::RejectedByOwner.word())
    }

    /// Whether its agent may have paid it, and stopped before it could say so.
    pub fn expired_unreported(&self) -> bool {
        self.is(Status::Expired)
            && self.state.decision == Decision::Authorized
            && self.state.outcome.is_none()
    }

    /// Whether `asked` is the same money to the same merchant. What it leaves out is no difference.
    pub fn is_same_sale(&self, asked: &Terms) -> bool {
        let own = &self.terms;
        let states_a_series = asked.has("recurring") || asked.has("commitment");
        asked.amount_minor().is_none_or(|amount| Some(amount) == own.amount_minor())
            && asked.currency().is_none_or(|currency| Some(currency) == own.currency())
            && asked
                .merchant()
                .is_none_or(|name| Some(text::fold(name)) == own.merchant().map(text::fold))
            && asked.text("service_id").is_none_or(|id| Some(id) == own.text("service_id"))
            && (!states_a_series || asked.occurrences() == own.occurrences())
    }

    pub fn told(&self) -> Told {
        let (may_pay, sentence) = self.next_step();
        self.telling(may_pay, sentence)
    }

    /// Its state, as the error of a call that did not do what was asked.
    pub fn refusing(&self, code: &str, sentence: impl Into<String>) -> Told {
        let mut told = self.telling(false, sentence.into());
        told.facts["error"] = json!(code);
        told
    }

    fn telling(&self, may_pay: bool, sentence: String) -> Told {
        let members = self.terms.sent();
        let shown =
            SHOWN.iter().filter_map(|&name| Some((name.to_owned(), members.get(name)?.clone())));
        let mut facts = Value::from(Object::from_iter(shown));
        facts["may_pay"] = json!(may_pay);
        facts["paid"] = json!(self.was_paid());
        Told { sentence, facts }
    }

    fn next_step(&self) -> (bool, String) {
        let missing = self.state.missing.join(", ");
        let again = "call authorize_purchase again with the same work_id";
        let denied = "Do not pay, and do not reword or split it: tell the user why it is denied.";
        let sentence = match (self.state.status, self.state.decision) {
            _ if self.was_paid() => "This purchase is complete, so there is nothing more to do.".into(),
            (Some(Status::Active), _) if self.terms.execution() == Some(Execution::Adapter) => {
                "Do not pay: this authorization is for an execution route.".into()
            }
            (Some(Status::Active), _) => {
                let sale = self.terms.in_words();
                let sentence = format!(
                    "Pay {sale} once, with your work_id as the payment's idempotency key, and \
                     then call report_outcome."
                );
                return (true, sentence);
            }
            (Some(Status::PendingApproval), _) => "Do not pay yet: it needs approval, so call wait_for_approval.".into(),
            (Some(Status::NeedsInformation), _) => format!(
                "Do not pay yet: {again} and with {missing}, or call wait_for_approval for a person to supply that."
            ),
            (Some(Status::Answered), _) => format!("Do not pay yet: the question is answered, so {again}."),
            (Some(Status::Denied), _) | (None, Decision::Denied) => denied.into(),
            (Some(_), _) if self.has_spent() => {
                "Do not pay: it has ended with its money counted as spent, which only the owner can correct.".into()
            }
            (Some(_), _) if self.expired_unreported() => format!(
                "Do not pay, since it has expired: if you already have, call report_outcome, and if not, {again}."
            ),
            (Some(_), _) => format!("Do not pay: it has ended with nothing spent, and if it is still wanted, {again}."),
            (None, Decision::Authorized) => "It would be allowed, but nothing is reserved: call authorize_purchase first.".into(),
            (None, Decision::ApprovalRequired) => "It would need approval: call authorize_purchase to ask for that.".into(),
            (None, Decision::NeedsInformation) => format!("It cannot be decided without {missing}."),
        };
        (false, sentence)
    }
}
