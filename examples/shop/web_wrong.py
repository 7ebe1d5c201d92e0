"""A web shop that looks careful, and has four mistakes."""

from database import query
from flask import Flask
from payments import charge, payment_in_the_webhook

app = Flask(__name__)


@app.post("/orders/<order>/pay")
def pay(order: str) -> str:
    query("INSERT OR IGNORE INTO orders (id) VALUES (?)", order)
    # 1. A click after a crash finds the order unpaid, and the SDK makes a new key.
    if query("SELECT 1 FROM orders WHERE id = ? AND payment IS NULL", order):
        query("UPDATE orders SET payment = ? WHERE id = ?", charge(order), order)
    return "Thank you."


@app.post("/webhook")
def webhook() -> str:
    if payment := payment_in_the_webhook():
        # 2. The event can come before `pay` has stored the payment's id.
        unsent = query("SELECT id FROM orders WHERE payment = ? AND status = 'open'", payment.id)
        # 3. Another delivery, or a crash, can come between these statements.
        for (order,) in unsent:
            query("UPDATE orders SET status = 'sent' WHERE id = ?", order)
            query("INSERT INTO parcels VALUES (?)", order)
    return ""


@app.cli.command()
def nightly() -> None:
    """Cancels the orders that were never paid."""
    # 4. An order whose event was lost has been paid.
    query("UPDATE orders SET status = 'cancelled' WHERE status = 'open'")
