"""A web shop that charges once for an order and sends one parcel, whatever happens."""

from database import query, transaction
from flask import Flask
from payments import charge, paid_orders, payment_in_the_webhook

app = Flask(__name__)


@app.post("/orders/<order>/pay")
def pay(order: str) -> str:
    query("INSERT OR IGNORE INTO orders (id) VALUES (?)", order)
    # The key makes a second click harmless, also after a crash.
    query("UPDATE orders SET payment = ? WHERE id = ?", charge(order, f"order-{order}"), order)
    return "Thank you."


@app.post("/webhook")
def webhook() -> str:
    # The order's id is in the payment, so the event may come before `pay` has stored anything.
    if payment := payment_in_the_webhook():
        send_the_parcel(payment.metadata["order"])
    return ""


def send_the_parcel(order: str) -> None:
    # One transaction decides who sends it, and sends it.
    with transaction() as db:
        claim = "UPDATE orders SET status = 'sent' WHERE id = ? AND status != 'sent'"
        if db.execute(claim, [order]).rowcount:
            db.execute("INSERT INTO parcels VALUES (?)", [order])


@app.cli.command()
def nightly() -> None:
    """Cancels the orders that were never paid. An event can be lost, so it asks Stripe first."""
    for order in paid_orders():
        send_the_parcel(order)
    query("UPDATE orders SET status = 'cancelled' WHERE status = 'open'")
