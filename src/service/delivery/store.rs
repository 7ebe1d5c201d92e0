//! The SQL of quotes and orders.

use rusqlite::Row;

use super::rules::OrderStatus;
use super::wire::{Order, Price, Quote};
use crate::service::accounts::Scope;
use crate::service::db::stored_as_word;
use crate::service::db::{Json, Page, ROWS_PER_SEARCH, Tx, Window};
use crate::service::error::{Error, Result};
use crate::value::FreeForm;
use crate::value::clock::DAY_SECONDS;
use crate::value::id::{Id, OrderId, QuoteId};

stored_as_word!(OrderStatus);

macro_rules! select_orders {
    ($condition:literal) => {
        concat!(
            "SELECT id, status, quote_id, external_ref, price_minor, created_at, updated_at, members
             FROM orders WHERE organization_id = ? AND ",
            $condition
        )
    };
}

fn read_order(row: &Row) -> Result<Order> {
    let (order_id, status, quote_id, external_ref, price, created_at, updated_at, members) =
        row.try_into()?;
    let Json(FreeForm(members)) = members;
    let price = Price::of(price);
    Ok(Order { order_id, status, quote_id, external_ref, price, created_at, updated_at, members })
}

pub fn insert_quote(scope: &Scope, quote: &Quote) -> Result<()> {
    let Quote { quote_id, price, expires_at, members } = quote;
    let discard_at = expires_at.plus_seconds(DAY_SECONDS);
    scope.run(
        "INSERT INTO quotes (id, organization_id, price_minor, expires_at, discard_at, members)
         VALUES (?, ?, ?, ?, ?, ?)",
        (quote_id, scope.org, price.amount_minor, expires_at, discard_at, Json(members)),
    )?;
    Ok(())
}

/// An unused quote is gone from `discard_at` on, whether or not a sweep has reached it.
pub fn quote(scope: &Scope, quote_id: QuoteId) -> Result<Quote> {
    let found = scope.first(
        "SELECT price_minor, expires_at, members FROM quotes
         WHERE id = ? AND organization_id = ? AND (discard_at IS NULL OR discard_at > ?)",
        (quote_id, scope.org, scope.now),
        |row| {
            let (price, expires_at, Json(FreeForm(members))) = row.try_into()?;
            Ok(Quote { quote_id, price: Price::of(price), expires_at, members })
        },
    )?;
    found.ok_or_else(|| Error::not_found("quote"))
}

pub fn insert_order(scope: &Scope, order: &Order, owns_ref: bool) -> Result<()> {
    let Order { order_id, status, quote_id, external_ref, price, members, .. } = order;
    scope.run("UPDATE quotes SET discard_at = NULL WHERE id = ?", [quote_id])?;
    scope.run(
        "INSERT INTO orders (id, organization_id, quote_id, external_ref, owns_ref, status,
                             price_minor, created_at, updated_at, members)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9)",
        (
            order_id,
            scope.org,
            quote_id,
            external_ref,
            owns_ref,
            status,
            price.amount_minor,
            order.created_at,
            Json(members),
        ),
    )?;
    Ok(())
}

pub fn update_order(scope: &Scope, order: &Order) -> Result<()> {
    scope.run(
        "UPDATE orders SET status = ?, updated_at = ?, members = ? WHERE id = ?",
        (order.status, order.updated_at, Json(&order.members), order.order_id),
    )?;
    Ok(())
}

pub fn order(scope: &Scope, id: OrderId) -> Result<Order> {
    let found = scope.first(select_orders!("id = ?"), (scope.org, id), read_order)?;
    found.ok_or_else(|| Error::not_found("order"))
}

pub fn order_for_quote(scope: &Scope, quote: QuoteId) -> Result<Option<Order>> {
    scope.first(select_orders!("quote_id = ?"), (scope.org, quote), read_order)
}

pub fn order_for_ref(scope: &Scope, external_ref: &str) -> Result<Option<Order>> {
    let sql = select_orders!("external_ref = ? AND owns_ref");
    scope.first(sql, (scope.org, external_ref), read_order)
}

pub fn orders(scope: &Scope, external_ref: Option<&str>, window: Window) -> Result<Page> {
    let sql = match external_ref {
        Some(_) => select_orders!("external_ref = ? AND id < ? ORDER BY id DESC"),
        None => select_orders!("? IS NULL AND id < ? ORDER BY id DESC"),
    };
    scope.page(sql, (scope.org, external_ref, window.below), window.limit, read_order)
}

/// Finds a whole id, quote id or reference. `keyed` is the order that the text names as a key.
pub fn search_orders(
    scope: &Scope,
    folded: &str,
    keyed: Option<i64>,
    window: Window,
) -> Result<Page> {
    let sql = select_orders!(
        "id >= ? AND id < ? AND (id IN (?, ?) OR quote_id = ? OR fold(external_ref) = ?)
         ORDER BY id DESC"
    );
    let floor = scope.first(
        "SELECT id FROM orders WHERE organization_id = ? AND id < ? ORDER BY id DESC LIMIT 1 OFFSET ?",
        (scope.org, window.below, ROWS_PER_SEARCH - 1),
        |row| Ok(row.get(0)?),
    )?;
    let (named, quote) = (OrderId::parse(folded), QuoteId::parse(folded));
    let params = (scope.org, floor.unwrap_or(0), window.below, named, keyed, quote, folded);
    Ok(scope.page(sql, params, window.limit, read_order)?.searched_to(floor.map(OrderId)))
}

/// An order, as far as a retry check compares it.
pub struct OrderSummary {
    pub id: OrderId,
    pub status: OrderStatus,
    pub external_ref: Option<String>,
}

/// Every order that the organization has, oldest first.
pub fn order_summaries(scope: &Scope) -> Result<Vec<OrderSummary>> {
    let sql = "SELECT id, status, external_ref FROM orders WHERE organization_id = ? ORDER BY id";
    scope.all(sql, [scope.org], |row| {
        let (id, status, external_ref) = row.try_into()?;
        Ok(OrderSummary { id, status, external_ref })
    })
}

/// Tells `differs` of each order and quote that cannot be read.
pub fn audit(tx: &Tx, differs: &mut dyn FnMut(String)) -> Result<()> {
    let members = |row: &Row| Ok(row.get::<_, Json<FreeForm>>(1)?);
    tx.name_damaged("ord", "SELECT id, members FROM orders", members, differs)?;
    tx.name_damaged("quo", "SELECT id, members FROM quotes", members, differs)
}
