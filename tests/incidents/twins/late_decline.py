"""A declined card's event arrives after the good card's, and makes a paid order a failed one."""

from common import IS_RIGHT, pay, serve, sql


def try_two_cards():
    sql("INSERT OR IGNORE INTO books VALUES ('1001', 'open')")
    if "error" in pay("pm_card_chargeDeclined"):
        pay()


def mark_as_failed(_):
    sql("UPDATE books SET status = 'failed'" + (" WHERE status != 'paid'" if IS_RIGHT else ""))


events = {
    "payment_intent.payment_failed": mark_as_failed,
    "payment_intent.succeeded": lambda _: sql("UPDATE books SET status = 'paid'"),
}
serve("id UNIQUE, status", {"/pay": try_two_cards}, events)
