//! The routes that decide a request: authorize, and the three that also execute it.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::service::accounts::Role::Agent;
use crate::service::idempotency::{Key, Keying, Present, QUATTRINO};
use crate::service::metrics::Metrics;
use crate::service::spend::rules::{Authorization, Execution, Fields, LISTED, Mode, Status, Terms};
use crate::service::spend::service::{authority, binding, ending};
use crate::service::spend::store::authorizations;
use crate::service::spend::wire::{Shown, Transaction};
use crate::service::{Answer, Call, Code, Error, Reply, Result, Route, Scope, input};
use crate::value::{Name, Object, json, text};

const AUTHORIZATION_ID: &str = "authorization_id";

/// A name that is more like a term than this is taken for that term, misspelt.
const MISSPELT_ABOVE: f64 = 0.8;

static AUTHORIZE: Keying = Keying {
    dialect: &QUATTRINO,
    demand: |body| {
        let is_binding = body.get("mode").is_some_and(|mode| mode == "binding");
        is_binding.then_some("An Idempotency-Key header is required for binding authorizations.")
    },
    compared: |body| compared(body, &[]),
    present: Some(Present {
        headers: &["Authorization-Status", "Authorization-Outcome", "Authorization-Next-Step"],
        look_up: as_it_stands,
    }),
    is_personal: false,
    is_final: false,
};

static EXECUTE: Keying = Keying {
    demand: |_| Some("An Idempotency-Key header is required for every economic request."),
    compared: |body| compared(body, &[AUTHORIZATION_ID]),
    ..AUTHORIZE
};

/// The listed fields, where `null` is the same as absent.
fn compared<'a>(body: &'a Object, also: &[&str]) -> Cow<'a, Object> {
    let is_listed = |name: &str| LISTED.contains(&name) || also.contains(&name);
    if body.iter().all(|(name, value)| is_listed(name) && !json::has_leaf(value, Value::is_null)) {
        return Cow::Borrowed(body);
    }
    let mut compared = json::without_nulls(body);
    compared.retain(|name, _| is_listed(name));
    Cow::Owned(compared)
}

fn as_it_stands(scope: &Scope, id: i64) -> Result<Vec<(&'static str, &'static str)>> {
    let Some(standing) = authorizations::standing(scope, id)? else { return Ok(Vec::new()) };
    let mut headers = vec![
        ("authorization-status", standing.status.word()),
        ("authorization-next-step", standing.next_step()),
    ];
    headers.extend(standing.outcome.map(|outcome| ("authorization-outcome", outcome.word())));
    Ok(headers)
}

#[derive(Deserialize, ToSchema)]
struct Head {
    /// Never guessed.
    mode: Mode,
}

/// A field that looks like a misspelt term is refused. Any other that is no term is ignored, and
/// named in the answer's `ignored_fields`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "describes a body that is read in two parts")]
struct AuthorizeRequest {
    #[serde(flatten)]
    #[schema(inline)]
    head: Head,
    #[serde(flatten)]
    terms: Fields,
}

#[derive(Deserialize, ToSchema)]
struct ExecutionHead {
    /// An active authorization to consume. Without it, the terms are bound and consumed at once.
    authorization_id: Option<Name>,
    /// Only `binding` is accepted.
    mode: Option<Mode>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "describes a body that is read in two parts")]
struct ExecutionRequest {
    #[serde(flatten)]
    #[schema(inline)]
    head: ExecutionHead,
    #[serde(flatten)]
    terms: Fields,
}

#[derive(Serialize, ToSchema)]
struct Executed<'a> {
    #[serde(flatten)]
    authorization: Shown<'a>,
    /// `null` unless the decision is AUTHORIZED.
    transaction: Option<Transaction>,
}

pub fn routes() -> [Route; 4] {
    let execution = |line, example| {
        Route::new(line, &[Agent], execute)
            .explained("An adapter: no money moves. In a sandbox, `Declining Merchant` declines.")
            .fixed_by("Quattrino", "The path, and that every call needs a key.")
            .also_without("/api/v1")
            .keyed(&EXECUTE)
            .takes::<ExecutionRequest>(example)
            .answers::<Executed>(200)
            .may_list_names("ignored_fields")
            .refuses(&[Code::NotFound, Code::OutcomeAlreadyRecorded, Code::AuthorizationExpired])
            .refuses(&[Code::AuthorizationNotActive, Code::ExecutionMismatch, Code::AgentPaused])
    };
    let purchase = r#"{"amount_minor": 1999, "merchant": "Amazon"}"#;
    [
        Route::new("POST /api/v1/authorize", &[Agent], authorize)
            .named("authorize", "Authorize")
            .explained(
                "Every decision is a 200 and keeps its key. A binding needs a key; a dry run \
                 reserves nothing and needs none.",
            )
            .fixed_by("Quattrino", "The path, the key rules, the compared fields and the TTL.")
            .keyed(&AUTHORIZE)
            .takes::<AuthorizeRequest>(
                r#"{"mode": "binding", "amount_minor": 1999, "merchant": "Amazon",
                    "purpose": "USB-C cable"}"#,
            )
            .answers::<Shown>(200)
            .may_list_names("ignored_fields")
            .refuses(&[Code::NotFound]),
        execution("POST /api/v1/agent/transactions", purchase)
            .named("execute_transaction", "Execute a transaction"),
        execution("POST /api/v1/agent/merchant-payments/purchase", purchase)
            .named("pay_merchant", "Pay a merchant"),
        execution("POST /api/v1/agent/services/{id}/purchase", "{}")
            .named("buy_service", "Buy a service"),
    ]
}

async fn authorize(call: &Call) -> Result<Reply> {
    let (Head { mode }, terms) = (call.body()?, Terms::read(call.json()?.clone())?);
    let (ignored, metrics) = (ignored_fields(call)?, call.context.metrics.clone());
    let dry_run =
        |scope: &Scope, terms| Answer::ok(&binding::dry_run(scope, terms)?.shown_as_dry_run());
    match mode {
        Mode::DryRun if call.key()?.is_none() => {
            Ok(naming(call.read(|scope| dry_run(scope, terms))?, ignored).into())
        }
        Mode::DryRun => call.write(move |scope| Ok(naming(dry_run(scope, terms)?, ignored))).await,
        Mode::Binding => {
            let key = call.key()?;
            call.write(move |scope| Ok(naming(bind(scope, terms, key, metrics)?.1, ignored))).await
        }
    }
}

async fn execute(call: &Call) -> Result<Reply> {
    let ExecutionHead { authorization_id, mode } = call.body()?;
    if mode == Some(Mode::DryRun) {
        return Err(Error::invalid("mode", "must be left out: an execution is never a dry run"));
    }
    let known = || Terms::names().chain(["mode", AUTHORIZATION_ID]);
    if let Some(unknown) = call.json()?.keys().find(|name| known().all(|known| known != *name)) {
        return Err(input::unknown_field(unknown, known()));
    }
    let terms = Terms::read(with_service_of_path(call)?)?;
    let (key, metrics) = (call.key()?, call.context.metrics.clone());
    call.write(move |scope| {
        let (mut authorization, is_due) = match authorization_id {
            Some(named) => {
                let bound = authorizations::current(scope, input::id(&named)?)?;
                authority::priced(scope, terms)?.ensure_within(&bound.terms)?;
                (bound, true)
            }
            None if terms.execution() == Some(Execution::External) => {
                let message = "An execution route cannot bind terms for external execution.";
                return Err(Code::ExecutionMismatch.because(message));
            }
            None => {
                let (bound, _) = bind(scope, terms, key, metrics)?;
                let is_active = bound.status == Status::Active;
                (bound, is_active)
            }
        };
        let transaction = is_due.then(|| ending::execute(scope, &mut authorization)).transpose()?;
        let answer = Answer::ok(&Executed { authorization: authorization.shown(), transaction })?;
        Ok(answer.about(authorization.id.0))
    })
    .await
}

fn bind(
    scope: &Scope,
    terms: Terms,
    key: Option<Key>,
    metrics: Arc<Metrics>,
) -> Result<(Authorization, Answer)> {
    let bound = binding::bind(scope, terms, key)?;
    let decision = bound.0.decision.word();
    scope.on_commit(move || metrics.decided(decision));
    Ok(bound)
}

/// The body, with the service that the path names, if it names one.
fn with_service_of_path(call: &Call) -> Result<Object> {
    let (mut body, service) = (call.json()?.clone(), call.path_text());
    if !service.is_empty() {
        let named = body.insert("service_id".to_owned(), service.into());
        if named.is_some_and(|named| !named.is_null() && named != service) {
            return Err(Error::invalid("service_id", "must be left out, or agree with the path"));
        }
    }
    Ok(body)
}

/// Quattrino may have fields that its page does not list, so those pass. A misspelt term does not,
/// since the purchase would then escape a budget or a rule.
fn ignored_fields(call: &Call) -> Result<Vec<String>> {
    let unknown = call.json()?.keys().filter(|name| *name != "mode" && !Terms::is_term(name));
    let ignore = |name: &String| match text::nearest(name, Terms::names()) {
        Some((_, likeness)) if likeness > MISSPELT_ABOVE => {
            Err(input::unknown_field(name, Terms::names()))
        }
        _ => Ok(name.clone()),
    };
    unknown.map(ignore).collect()
}

fn naming(answer: Answer, ignored: Vec<String>) -> Answer {
    if ignored.is_empty() { answer } else { answer.with_member("ignored_fields", &json!(ignored)) }
}
