"""The webhook comes before the payment's id is stored, is answered 200, and is never booked."""

from common import IS_RIGHT, pay, serve, sql


def check_out():
    sql("INSERT OR IGNORE INTO books VALUES ('1001', NULL, 'open')")
    sql("UPDATE books SET payment = ? WHERE id = '1001'", pay()["id"])


def book(payment):
    if IS_RIGHT:
        sql("UPDATE books SET status = 'paid' WHERE id = ?", payment["metadata"]["order"])
    else:
        sql("UPDATE books SET status = 'paid' WHERE payment = ?", payment["id"])


serve("id UNIQUE, payment, status", {"/pay": check_out}, {"payment_intent.succeeded": book})
