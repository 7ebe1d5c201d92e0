//! What a provider's file says, and what a user can say of an upstream in the same words.

use std::collections::BTreeMap;
use std::str::FromStr;

use hyper::header::{HeaderName, HeaderValue};
use indexmap::IndexMap;
use serde::Deserialize;

use super::address::Address;
use super::expression::{Conditions, Expression};
use super::files::Dialect;
use super::patterns::{HostPattern, Route, WriteRoute};
use super::template::{Json, Text};
use crate::check::FindingCode;
use crate::value::{Name, choice, one_or_more, read_from_text, schema, whole_number};

read_from_text!(Header, HeaderText, Counted);
schema!(Header as "KeyHeader", String);
whole_number!(TimeoutSeconds, 1, 600);
whole_number!(Status, 200, 599);

/// The manual's pages on upstreams and on providers describe each of these.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub url: Option<Address>,
    /// The file that these settings add to.
    pub dialect: Option<Dialect>,
    /// Either of these two replaces the place of the key in each of `keys`.
    pub key_header: Option<Header>,
    pub key_member: Option<Name>,
    pub compare: Vec<Name>,
    pub ignore: Vec<Name>,
    pub repeatable: Vec<WriteRoute>,
    pub timeout_seconds: Option<TimeoutSeconds>,
    pub hosts: Vec<HostPattern>,
    pub docs: Option<Docs>,
    /// Whether it is answered, and neither counted nor made to fail.
    pub telemetry: bool,
    pub keys: Option<Vec<KeyRule>>,
    /// The headers that choose among the accounts of one credential.
    pub account_headers: Vec<Header>,
    pub errors: BTreeMap<ErrorKind, Canned>,
    pub advice: BTreeMap<FindingCode, String>,
    /// Writes that count, even where `repeatable` has their route.
    pub counted: Vec<Counted>,
    /// Where the amount stands in a `body`, of a payment's answer or of a request to undo it.
    pub amount: Option<Expression>,
    pub undo: Vec<Undo>,
    pub shapes: Shapes,
    pub objects: BTreeMap<String, ObjectKind>,
    pub routes: Vec<Rule>,
    pub webhook: Option<WebhookForm>,
}

/// The documents that a file follows.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Docs {
    pub urls: Vec<String>,
    pub date: String,
}

/// How keys work on some routes.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyRule {
    #[serde(deserialize_with = "one_or_more")]
    pub on: Vec<WriteRoute>,
    /// With neither this nor `field`, the key is in `Idempotency-Key`.
    pub header: Option<Header>,
    pub field: Option<Name>,
    /// The least and the most characters.
    #[serde(default = "usual_length")]
    pub length: [usize; 2],
    #[serde(default)]
    pub required: bool,
    /// Whether keys are written in quotes. Many servers take them bare as well, or only bare.
    #[serde(default)]
    pub quoted: bool,
    /// What the API's SDKs put before a random UUID, when they make up a key.
    #[serde(default)]
    pub sdk_prefixes: Vec<String>,
    /// Whether an error is replayed. One that is not leaves the key free.
    #[serde(default)]
    pub stores_errors: bool,
    /// The errors that are not stored even so.
    #[serde(default)]
    pub except: Vec<Status>,
    /// How a replay differs from the first answer.
    #[serde(default)]
    pub replay: Canned,
}

fn usual_length() -> [usize; 2] {
    [1, 255]
}

impl KeyRule {
    pub fn stores(&self, status: u16) -> bool {
        status < 400 || (self.stores_errors && !self.except.contains(&Status(status.into())))
    }
}

choice! {
    /// The errors that semel gives in an API's own words.
    ErrorKind {
        MalformedKey = "malformed_key",
        ChangedRequest = "changed_request",
        ConcurrentRequest = "concurrent_request",
        RateLimited = "rate_limited",
        ServerError = "server_error",
        NotFound = "not_found",
    }
}

impl ErrorKind {
    pub fn usual_status(self) -> u16 {
        match self {
            Self::MalformedKey => 400,
            Self::NotFound => 404,
            Self::ConcurrentRequest => 409,
            Self::ChangedRequest => 422,
            Self::RateLimited => 429,
            Self::ServerError => 500,
        }
    }
}

/// An answer that a file spells out.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Canned {
    pub status: Option<Status>,
    pub headers: IndexMap<Header, HeaderText>,
    pub media_type: Option<HeaderText>,
    pub json: Option<Json>,
    /// In place of `json`, for any other media type.
    pub body: Option<Text>,
    /// Texts that are replaced in the values of `headers`, once those are filled in.
    pub replace: IndexMap<String, Text>,
}

impl Canned {
    pub fn status_or(&self, usual: u16) -> u16 {
        self.status.map_or(usual, |Status(status)| status as u16)
    }
}

/// Written as `POST /v1/payment_intents if request.confirm = true`.
#[derive(Clone)]
pub struct Counted {
    pub route: WriteRoute,
    pub conditions: Conditions,
}

impl FromStr for Counted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.split_once(" if ") {
            Some((route, rest)) => Self { route: route.parse()?, conditions: rest.parse()? },
            None => Self { route: text.parse()?, conditions: Conditions::default() },
        })
    }
}

/// A write that takes a payment back, as a void or a refund does.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Undo {
    #[serde(deserialize_with = "one_or_more")]
    pub on: Vec<WriteRoute>,
    /// The payment's id.
    pub id: Expression,
}

/// How the stub answers where no rule does.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shapes {
    pub object: Option<Json>,
    pub list: Option<Json>,
    pub created_status: Option<Status>,
    /// Of each answer in JSON that names no other.
    pub media_type: Option<HeaderText>,
    /// The fields of an answer whose ids are to be replaced by their objects.
    pub expand: Option<Expression>,
}

/// One kind of thing that the stub stores, such as a charge.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectKind {
    /// The path of its collection, if it has one.
    pub path: Option<String>,
    pub id: Text,
    /// What a new one has, before the request's own fields are added.
    pub fields: Option<Json>,
    /// What is added to one that is read though the run did not make it.
    pub existing: Option<Json>,
}

/// What the stub does with a request. The rules that apply are followed until one answers.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(deserialize_with = "one_or_more")]
    pub on: Vec<Route>,
    #[serde(default, rename = "if")]
    pub conditions: Conditions,
    /// These three name kinds of object, and are carried out in this order.
    #[serde(default)]
    pub load: IndexMap<String, Expression>,
    #[serde(default)]
    pub make: IndexMap<String, Json>,
    #[serde(default)]
    pub set: IndexMap<String, Json>,
    /// What a webhook is then told of: each event's type, and what it is about.
    #[serde(default)]
    pub events: IndexMap<String, Json>,
    /// Answers with the objects of this kind that have the fields of `having`.
    pub list: Option<String>,
    pub having: Option<Json>,
    /// A query. The objects that it finds in the collection above the path become the `items`.
    pub search: Option<Expression>,
    pub answer: Option<Canned>,
}

/// How an event is sent and signed. The event itself is an object of the kind [`EVENT`].
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookForm {
    /// Whether a write that counts has an event, even if no rule gives it one.
    #[serde(default)]
    pub on_each_effect: bool,
    pub request: Canned,
    /// The text whose HMAC-SHA256 is the `signature`.
    pub signed: Option<Text>,
    /// How the key is written in the secret.
    pub secret: Option<Encoding>,
    /// In hexadecimal, unless this says otherwise.
    pub signature: Option<Encoding>,
}

pub const EVENT: &str = "webhook_event";

choice! {
    Encoding {
        Hex = "hex",
        Base64 = "base64",
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Header {
    pub name: HeaderName,
    /// As it was written.
    pub spelling: String,
}

impl FromStr for Header {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name =
            text.trim().parse().or(Err("must be a header's name, such as PayPal-Request-Id"))?;
        Ok(Self { name, spelling: text.trim().to_owned() })
    }
}

#[derive(Clone, derive_more::Deref)]
pub struct HeaderText(Text);

impl FromStr for HeaderText {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        HeaderValue::try_from(text).or(Err("must be one line of text"))?;
        text.parse().map(Self)
    }
}
