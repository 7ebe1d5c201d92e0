//! The merchant's routes, and the dispatcher's.

use std::borrow::Cow;

use super::rules::Shipment;
use super::service::Placement;
use super::wire::{Dispatch, NewOrder, Order, OrderChange, Quote};
use super::{service, store};
use crate::service::accounts::Role::{Merchant, Owner};
use crate::service::idempotency::store::subject_of;
use crate::service::idempotency::{DELIVR, Keying};
use crate::service::redaction::Redaction;
use crate::service::{
    Answer, Call, Code, Error, Page, Priority, Reply, Result, Route, Scope, redaction,
};
use crate::value::{Name, Object, OrderId, text};

static KEYING: Keying = Keying {
    dialect: &DELIVR,
    demand: |_| Some("An Idempotency-Key header with a UUID is required for this write."),
    compared: |body| Cow::Borrowed(body),
    present: None,
    is_personal: false,
    is_final: false,
};

const KEY_RULES: &str = "The key, its replay and its three error codes.";
const QUOTE_EXAMPLE: &str =
    r#"{"dropoff": {"address": "Storgata 1, Oslo"}, "parcels": [{"weightGrams": 1200}]}"#;

pub fn routes() -> impl Iterator<Item = Route> {
    [
        Route::new("POST /v1/merchant/orders", &[Merchant], place)
            .named("place_order", "Place an order")
            .explained(
                "A second placement for a quote, or without a quote for an `externalRef`, answers \
                 200 with the order already placed, under any key.",
            )
            .fixed_by("Delivr", "The path, the key rules, and one order for a quote or reference.")
            .keyed(&KEYING)
            .takes::<NewOrder>(
                r#"{"externalRef": "order-1001", "dropoff": {"address": "Storgata 1, Oslo"}}"#,
            )
            .answers::<Order>(201)
            .answers::<Order>(200)
            .refuses(&[Code::NotFound, Code::QuoteExpired]),
        Route::new("GET /v1/merchant/orders", &[Merchant, Owner], list)
            .named("list_orders", "List orders")
        .query::<Name>("externalRef", "Only the orders with this reference.")
        .query::<Name>("key", "Only the order that this Idempotency-Key made or changed.")
        .query::<Name>(
            "search",
            "A whole id, quote id, key or reference, in any case and spacing. It cannot go with \
             the other filters.",
        )
        .pages::<Order>(),
        Route::new("POST /v1/merchant/quotes", &[Merchant], quote)
            .named("make_quote", "Make a quote")
            .fixed_by("Delivr", "The path, and that it needs no key.")
            .takes::<Shipment>(QUOTE_EXAMPLE)
            .answers::<Quote>(201),
        Route::new("GET /v1/merchant/quotes/{id}", &[Merchant, Owner], get_quote)
            .named("get_quote", "Get a quote")
        .answers::<Quote>(200),
        Route::new("GET /v1/merchant/orders/{id}", &[Merchant, Owner], get)
            .named("get_order", "Get an order")
        .answers::<Order>(200),
        Route::new("PATCH /v1/merchant/orders/{id}", &[Merchant], change)
            .named("change_order", "Change an order")
        .fixed_by("Delivr", KEY_RULES)
        .keyed(&KEYING)
        .takes::<OrderChange>(r#"{"notes": "Ring twice"}"#)
        .answers::<Order>(200)
        .refuses(&[Code::InvalidTransition]),
        Route::new("POST /v1/merchant/orders/{id}/cancel", &[Merchant], cancel)
            .named("cancel_order", "Cancel an order")
        .priority(Priority::Ending)
        .fixed_by("Delivr", KEY_RULES)
        .keyed(&KEYING)
        .answers::<Order>(200)
        .refuses(&[Code::InvalidTransition]),
        Route::new("POST /v1/merchant/orders/{id}/redact", &[Owner], redact)
            .named("redact_order", "Erase an order's personal data")
            .priority(Priority::Correction)
            .explained(redaction::EXPLANATION)
            .answers::<Order>(200)
            .answers::<Order>(202)
            .refuses(&[Code::NotEnded]),
        Route::new("POST /v1/dispatch/orders/{id}/status", &[Owner], dispatch)
            .named("step_order", "Step an order")
        .priority(Priority::Ending)
        .explained("One step along placed, assigned, picked_up, delivered.")
        .takes::<Dispatch>(r#"{"status": "assigned"}"#)
        .answers::<Order>(200)
        .refuses(&[Code::InvalidTransition]),
    ]
    .into_iter()
    .map(|route| route.tagged("Deliveries"))
}

async fn quote(call: &Call) -> Result<Reply> {
    let (shipment, body) = (call.body()?, call.json()?.clone());
    call.write(move |scope| Answer::created(&service::quote(scope, &shipment, &body)?)).await
}

async fn get_quote(call: &Call) -> Result<Reply> {
    call.show(|scope| store::quote(scope, call.path_id()?))
}

async fn place(call: &Call) -> Result<Reply> {
    let (new, shipment): (NewOrder, Shipment) = (call.body()?, call.body()?);
    // Every order with a blank reference would be taken for the first one.
    if new.external_ref.as_deref().is_some_and(text::is_blank) {
        return Err(Error::invalid("externalRef", "must not be blank"));
    }
    if new.quote_id.is_none() && new.external_ref.is_none() && shipment.dropoff.is_none() {
        return Err(Error::invalid(
            "quoteId",
            "is required, unless externalRef or dropoff is given",
        ));
    }
    let body = call.json()?.clone();
    call.write(move |scope| {
        let (status, order) = match service::place(scope, new, &shipment, &body)? {
            Placement::New(order) => (201, order),
            Placement::Earlier(order) => (200, order),
        };
        let location = Some(format!("/v1/merchant/orders/{}", order.order_id));
        Ok(Answer { status, location, ..Answer::ok(&order)?.about(order.order_id.0) })
    })
    .await
}

async fn get(call: &Call) -> Result<Reply> {
    call.show(|scope| store::order(scope, call.path_id()?))
}

async fn list(call: &Call) -> Result<Reply> {
    let (external_ref, key) = (call.query::<Name>("externalRef")?, call.query::<Name>("key")?);
    if let Some(folded) = call.search()? {
        if external_ref.is_some() || key.is_some() {
            return Err(Error::invalid("search", "cannot go with externalRef or key"));
        }
        let search = move |scope: &Scope, window| {
            store::search_orders(scope, &folded, subject_of(scope, &DELIVR, &folded)?, window)
        };
        return call.page(search).await;
    }
    call.page(move |scope, window| match key {
        None => store::orders(scope, external_ref.as_deref(), window),
        Some(key) => {
            let order =
                subject_of(scope, &DELIVR, &key)?.map(|id| store::order(scope, OrderId(id)));
            Page::of(order.transpose()?, 1)
        }
    })
    .await
}

async fn change(call: &Call) -> Result<Reply> {
    amend(call, service::change).await
}

async fn cancel(call: &Call) -> Result<Reply> {
    amend(call, service::cancel).await
}

async fn amend(call: &Call, how: fn(&Scope, OrderId, &Object) -> Result<Order>) -> Result<Reply> {
    call.body::<OrderChange>()?;
    let (id, body) = (call.path_id()?, call.json()?.clone());
    call.write(move |scope| Ok(Answer::ok(&how(scope, id, &body)?)?.about(id.0))).await
}

async fn redact(call: &Call) -> Result<Reply> {
    let id = call.path_id()?;
    call.bodiless()?;
    let read = |scope: &Scope| store::order(scope, id);
    let Order { status, redacted_at, .. } = call.read(read)?;
    if status.next().is_some() {
        return Err(Error::from(Code::NotEnded).with("status", status));
    }
    // Nothing can add text to an order that has ended.
    let redaction =
        if redacted_at.is_some() { Redaction::default() } else { service::redaction(id) };
    redaction.answer(call, read).await
}

async fn dispatch(call: &Call) -> Result<Reply> {
    let (id, Dispatch { status }) = (call.path_id()?, call.body()?);
    call.write(move |scope| Answer::ok(&service::dispatch(scope, id, status)?)).await
}
