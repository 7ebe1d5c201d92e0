"""A redelivered event credits an account twice."""

from common import IS_RIGHT, pay, serve, sql


def credit(payment):
    sql("INSERT OR IGNORE INTO books VALUES (?, ?)", payment["id"], payment["amount"])


table = "payment UNIQUE, amount" if IS_RIGHT else "payment, amount"
serve(table, {"/pay": pay}, {"payment_intent.succeeded": credit})
