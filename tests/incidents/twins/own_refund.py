"""The webhook for the shop's own refund overtakes the answer, and is booked as a second refund."""

from common import IS_RIGHT, serve, sql, stripe


def refund():
    made = stripe("/v1/refunds", {"charge": "ch_1001", "amount": 500}, "refund-1001")
    sql("INSERT OR IGNORE INTO books VALUES (?, ?)", made["id"], made["amount"])


def book_one_from_the_dashboard(made):
    if not sql("SELECT 1 FROM books WHERE refund = ?", made["id"]):
        sql("INSERT OR IGNORE INTO books VALUES (?, ?)", made["id"], made["amount"])


table = "refund UNIQUE, amount" if IS_RIGHT else "refund, amount"
serve(table, {"/pay": refund}, {"refund.created": book_one_from_the_dashboard})
