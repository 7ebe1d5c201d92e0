//! What an agent asks for.

use std::ops::Deref;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{MAX_LIST, at_most};
use crate::error::{Error, Result};
use crate::value::{
    Amount, Currency, Figure, Name, Object, Prose, Timestamp, choice, json, read, text,
    whole_number,
};

/// The fields that the Quattrino page says a fingerprint covers.
pub const LISTED: [&str; 20] = [
    "mode",
    "action_type",
    "amount_minor",
    "currency",
    "merchant",
    "service_id",
    "purpose",
    "task",
    "recurring",
    "disclosures",
    "execution",
    "delegated_authority_id",
    "task_id",
    "envelope_id",
    "subactions",
    "commitment",
    "attributes",
    "action_class",
    "fulfillment",
    "proof_audience",
];

const TTL: &str = "ttl_seconds";
const DEFAULT_TTL_SECONDS: i64 = 15 * 60;
const MAX_SUBACTIONS: usize = 50;

choice! {
    Mode {
        Binding = "binding",
        DryRun = "dry_run",
    }
}

choice! {
    Execution {
        External = "external",
        Adapter = "adapter",
    }
}

choice! {
    Commitment {
        OneTime = "ONE_TIME",
        Recurring = "RECURRING",
        Installments = "INSTALLMENTS",
        OpenEnded = "OPEN_ENDED",
    }
}

whole_number!(Ttl, 1, 86_400);
whole_number!(Occurrences, 1, json::MAX_INTEGER);

#[derive(Deserialize, ToSchema)]
#[schema(as = Terms)]
pub struct Fields {
    /// Absent: NEEDS_INFORMATION.
    pub amount_minor: Option<Amount>,
    /// The policy's, by default.
    pub currency: Option<Currency>,
    /// Absent or blank: NEEDS_INFORMATION.
    pub merchant: Option<Name>,
    /// `purchase`, by default.
    action_type: Option<Name>,
    action_class: Option<Name>,
    /// Its text never changes a decision.
    #[expect(dead_code, reason = "checked, then kept with the rest of the terms")]
    purpose: Option<Prose>,
    /// Supplies the merchant and the amount.
    pub service_id: Option<Name>,
    pub task: Option<TaskBounds>,
    commitment: Option<Commitment>,
    recurring: Option<Recurring>,
    /// Names of the owner's data that will be revealed.
    #[schema(max_items = 1000)]
    pub disclosures: Option<Vec<Name>>,
    /// How the authorization must end. Absent: either way.
    pub execution: Option<Execution>,
    pub delegated_authority_id: Option<Name>,
    pub task_id: Option<Name>,
    pub envelope_id: Option<Name>,
    /// Their amounts must sum to `amount_minor`.
    #[schema(max_items = 50)]
    subactions: Option<Vec<Subaction>>,
    #[expect(dead_code, reason = "checked, then kept with the rest of the terms")]
    #[schema(value_type = Option<Object>)]
    attributes: Option<Object>,
    fulfillment: Option<Fulfillment>,
    /// Asks for a signed proof with this audience.
    pub proof_audience: Option<Name>,
    /// 900, by default. It is no part of the fingerprint.
    ttl_seconds: Option<Ttl>,
}

/// The agent's own bounds on this request.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskBounds {
    pub max_amount_minor: Option<Figure>,
    #[schema(max_items = 1000)]
    pub merchants: Option<Vec<Name>>,
    pub expires_at: Option<Timestamp>,
    #[expect(dead_code, reason = "checked, then kept with the rest of the terms")]
    description: Option<Prose>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Subaction {
    amount_minor: Amount,
    merchant: Option<Name>,
    action_type: Option<Name>,
    #[expect(dead_code, reason = "checked, then kept with the rest of the terms")]
    purpose: Option<Prose>,
}

/// Other members are kept and shown.
#[derive(Deserialize, ToSchema)]
struct Fulfillment {
    country: Option<Name>,
}

#[derive(ToSchema)]
#[serde(untagged)]
enum Recurring {
    Flag(bool),
    Schedule(Schedule),
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Schedule {
    #[expect(dead_code, reason = "checked, then kept with the rest of the terms")]
    interval: Option<Name>,
    max_occurrences: Option<Occurrences>,
}

impl<'de> Deserialize<'de> for Recurring {
    /// A schedule's members are read by [`Terms::read`], which can name the one that is wrong.
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        read(from, "true, false or an object", |value| match value {
            Value::Bool(flag) => Some(Self::Flag(flag)),
            Value::Object(_) => Some(Self::Schedule(Schedule::default())),
            _ => None,
        })
    }
}

/// A request's terms, both as they were sent and as checked fields.
pub struct Terms {
    sent: Object,
    fields: Fields,
}

impl Deref for Terms {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.fields
    }
}

impl Terms {
    pub fn is_term(name: &str) -> bool {
        name == TTL || (name != "mode" && LISTED.contains(&name))
    }

    /// Takes the terms out of a body, and leaves the rest.
    pub fn read(mut sent: Object) -> Result<Self> {
        sent.retain(|name, value| {
            let is_absent = value.is_null() || (name == "merchant" && is_blank(value));
            Self::is_term(name) && !is_absent
        });
        let mut fields: Fields = json::typed(&sent)?;
        if let Some(Recurring::Schedule(schedule)) = &mut fields.recurring {
            *schedule = json::typed_at("recurring", &sent["recurring"])?;
        }
        fields.check()?;
        Ok(Self { sent, fields })
    }

    pub fn sent(&self) -> &Object {
        &self.sent
    }

    pub fn has(&self, path: &str) -> bool {
        json::member(&self.sent, path).is_some_and(|value| !value.is_null() && !is_blank(value))
    }

    /// Fixes the currency, so that a later change of policy cannot change what was asked for.
    pub fn settle_currency(&mut self, currency: Currency) {
        self.sent.insert("currency".to_owned(), json!(currency));
        self.fields.currency = Some(currency);
    }

    /// These terms with the merchant and price of a service.
    pub fn priced(mut self, merchant: &Name, amount: Amount) -> Result<Self> {
        self.ensure_sale(Some(merchant), Some(amount), "the service")?;
        self.sent.insert("merchant".to_owned(), json!(merchant));
        self.sent.insert("amount_minor".to_owned(), json!(amount));
        Self::read(self.sent)
    }

    /// These terms with the TTL of another request for the same thing.
    pub fn with_ttl_of(mut self, other: &Self) -> Result<Self> {
        self.sent.insert(TTL.to_owned(), json!(other.ttl_seconds));
        Self::read(self.sent)
    }

    /// The part that says whether two requests ask for the same thing.
    pub fn question(&self) -> Object {
        let mut asked = json::without_nulls(&self.sent);
        asked.shift_remove(TTL);
        asked
    }

    /// These terms with the `missing` ones taken from `answer`, which must hold just those.
    pub fn answered(&self, missing: &[String], answer: &Object) -> Result<Self> {
        let (mut merged, mut asked) = (self.sent.clone(), Object::new());
        for path in missing {
            let given = json::member(answer, path).filter(|v| !v.is_null() && !is_blank(v));
            let given =
                given.ok_or_else(|| Error::invalid(path, "is missing, so it is required"))?;
            json::set_member(&mut merged, path, given.clone());
            json::set_member(&mut asked, path, given.clone());
        }
        let (asked, answer) = (json::without_nulls(&asked), json::without_nulls(answer));
        match json::differences(&asked, &answer).first() {
            Some(path) => Err(Error::invalid(path, "was not missing, so it cannot be answered")),
            None => Self::read(merged),
        }
    }

    /// Refuses terms, sent along with an authorization's id, that say something else than it.
    pub fn ensure_within(&self, bound: &Self) -> Result<()> {
        let source = "the authorization";
        self.ensure_sale(bound.merchant.as_ref(), bound.amount_minor, source)?;
        let differs = self.currency.is_some() && self.currency != bound.currency;
        if differs { Err(contradicts("currency", source)) } else { Ok(()) }
    }

    /// Refuses a merchant or an amount other than the one that `source` fixes.
    fn ensure_sale(
        &self,
        merchant: Option<&Name>,
        amount: Option<Amount>,
        source: &str,
    ) -> Result<()> {
        let merchants = self.merchant.as_ref().zip(merchant);
        if merchants.is_some_and(|(own, fixed)| text::fold(own) != text::fold(fixed)) {
            return Err(contradicts("merchant", source));
        }
        if self.amount_minor.zip(amount).is_some_and(|(own, fixed)| own != fixed) {
            return Err(contradicts("amount_minor", source));
        }
        Ok(())
    }
}

fn contradicts(field: &str, source: &str) -> Error {
    Error::invalid(field, format_args!("must be left out, or agree with {source}"))
}

fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(text::is_blank)
}

impl Fields {
    fn check(&self) -> Result<()> {
        at_most(MAX_LIST, "disclosures", &self.disclosures)?;
        at_most(MAX_LIST, "task.merchants", self.task.as_ref().map_or(&None, |t| &t.merchants))?;
        at_most(MAX_SUBACTIONS, "subactions", &self.subactions)?;
        if self.recurs() && self.commitment == Some(Commitment::OneTime) {
            return Err(Error::invalid("recurring", "cannot go with the commitment ONE_TIME"));
        }
        let sum: i64 = self.subactions().map(|part| part.amount_minor.0).sum();
        match self.amount_minor {
            Some(Amount(total)) if sum != 0 && sum != total => Err(Error::invalid(
                "subactions",
                format_args!("must sum to amount_minor ({total}), not to {sum}"),
            )),
            _ => Ok(()),
        }
    }

    fn subactions(&self) -> impl Iterator<Item = &Subaction> {
        self.subactions.iter().flatten()
    }

    fn recurs(&self) -> bool {
        matches!(self.recurring, Some(Recurring::Flag(true) | Recurring::Schedule(_)))
    }

    pub fn amount(&self) -> i64 {
        self.amount_minor.map_or(0, |amount| amount.0)
    }

    /// The amount times the occurrences that the request states.
    pub fn committed_amount(&self) -> i64 {
        let occurrences = match &self.recurring {
            Some(Recurring::Schedule(Schedule { max_occurrences: Some(most), .. })) => most.0,
            _ => 1,
        };
        self.amount().saturating_mul(occurrences)
    }

    pub fn commitment(&self) -> Commitment {
        let implied = if self.recurs() { Commitment::Recurring } else { Commitment::OneTime };
        self.commitment.unwrap_or(implied)
    }

    pub fn action_type(&self) -> &str {
        self.action_type.as_deref().filter(|action| !text::is_blank(action)).unwrap_or("purchase")
    }

    /// Every action that the request names, its subactions' included.
    pub fn actions(&self) -> impl Iterator<Item = &str> {
        let parts = self.subactions().filter_map(|part| part.action_type.as_deref());
        [self.action_type()].into_iter().chain(self.action_class.as_deref()).chain(parts)
    }

    /// Every merchant that the request names, its subactions' included.
    pub fn merchants(&self) -> impl Iterator<Item = &str> {
        let parts = self.subactions().filter_map(|part| part.merchant.as_deref());
        self.merchant.as_deref().into_iter().chain(parts.filter(|name| !text::is_blank(name)))
    }

    pub fn country(&self) -> Option<&str> {
        self.fulfillment.as_ref()?.country.as_deref().filter(|country| !text::is_blank(country))
    }

    pub fn ttl_seconds(&self) -> i64 {
        self.ttl_seconds.map_or(DEFAULT_TTL_SECONDS, |ttl| ttl.0)
    }
}
