"""The webhook and the browser's return both make the order. Nothing widens the window."""

from common import IS_RIGHT, pay, serve, sql


def make_the_order(payment):
    if not sql("SELECT 1 FROM books WHERE payment = ?", payment["id"]):
        sql("INSERT OR IGNORE INTO books VALUES (?)", payment["id"])


table = "payment UNIQUE" if IS_RIGHT else "payment"
serve(table, {"/pay": lambda: make_the_order(pay())}, {"payment_intent.succeeded": make_the_order})
