"""The webhook is lost, and a job cancels the paid order without asking the provider."""

import sys

from common import IS_RIGHT, pay, serve, sql, stripe


def check_out():
    sql("INSERT OR IGNORE INTO books VALUES ('1001', 'open')")
    pay()


def close_open_orders():
    for (order,) in sql("SELECT id FROM books WHERE status = 'open'"):
        search = f"/v1/payment_intents?metadata[order]={order}&status=succeeded"
        is_paid = IS_RIGHT and stripe(search)["data"]
        sql("UPDATE books SET status = ? WHERE id = ?", "paid" if is_paid else "cancelled", order)


if "nightly" in sys.argv:
    close_open_orders()
else:
    events = {"payment_intent.succeeded": lambda _: sql("UPDATE books SET status = 'paid'")}
    serve("id UNIQUE, status", {"/pay": check_out}, events)
