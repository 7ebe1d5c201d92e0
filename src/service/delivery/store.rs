//! The SQL of quotes and orders.

use rusqlite::Row;

use super::rules::OrderStatus;
use super::wire::{Order, Price, Quote};
use crate::service::db::{ROWS_PER_SEARCH, from_row, insert, stored_as_word, update};
use crate::service::{Error, Json, Page, Result, Scope, Tx, Window};
use crate::value::{DAY_SECONDS, FreeForm, Id, OrderId, QuoteId};

stored_as_word!(OrderStatus);

const ORDERS: &str =
    "SELECT id, status, quote_id, external_ref, price_minor, created_at, updated_at, members,
            redacted_at
     FROM orders WHERE organization_id = ?";

fn read_order(row: &Row) -> Result<Order> {
    let Json(FreeForm(members)) = row.get("members")?;
    Ok(from_row!(row, Order {
        status, quote_id, external_ref, created_at, updated_at, redacted_at;
        order_id: row.get("id")?, price: Price::of(row.get("price_minor")?), members
    }))
}

pub fn insert_quote(scope: &Scope, quote: &Quote) -> Result<()> {
    let Quote { quote_id, price, expires_at, members } = quote;
    insert! { scope, "quotes",
        id: quote_id, organization_id: scope.org, price_minor: price.amount_minor, expires_at,
        discard_at: expires_at.plus_seconds(DAY_SECONDS), members: Json(members)
    }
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
    insert! { scope, "orders",
        id: order_id, organization_id: scope.org, quote_id, external_ref, owns_ref, status,
        price_minor: price.amount_minor, created_at: order.created_at, updated_at: order.created_at,
        members: Json(members)
    }
}

pub fn update_order(scope: &Scope, order: &Order) -> Result<()> {
    update! { scope, "orders",
        id: order.order_id, status: order.status, updated_at: order.updated_at,
        members: Json(&order.members), redacted_at: order.redacted_at
    }
}

pub fn update_quote(scope: &Scope, quote: &Quote) -> Result<()> {
    update! { scope, "quotes", id: quote.quote_id, members: Json(&quote.members) }
}

pub fn order(scope: &Scope, id: OrderId) -> Result<Order> {
    let found = scope.first(&format!("{ORDERS} AND id = ?"), (scope.org, id), read_order)?;
    found.ok_or_else(|| Error::not_found("order"))
}

pub fn order_for_quote(scope: &Scope, quote: QuoteId) -> Result<Option<Order>> {
    scope.first(&format!("{ORDERS} AND quote_id = ?"), (scope.org, quote), read_order)
}

pub fn order_for_ref(scope: &Scope, external_ref: &str) -> Result<Option<Order>> {
    let sql = &format!("{ORDERS} AND external_ref = ? AND owns_ref");
    scope.first(sql, (scope.org, external_ref), read_order)
}

pub fn orders(scope: &Scope, external_ref: Option<&str>, window: Window) -> Result<Page> {
    let sql = match external_ref {
        Some(_) => &format!("{ORDERS} AND external_ref = ? AND id < ? ORDER BY id DESC"),
        None => &format!("{ORDERS} AND ? IS NULL AND id < ? ORDER BY id DESC"),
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
    let sql = &format!(
        "{ORDERS} AND id >= ? AND id < ?
             AND (id IN (?, ?) OR quote_id = ? OR ltrim(fold(external_ref), '#') = ltrim(?, '#'))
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
