"""A web shop that charges once for an order, and once for its delivery."""

from apis import book_delivery, charge
from database import is_paid, record_payment
from flask import Flask, request
from subscribe import verified_event

app = Flask(__name__)


@app.post("/orders/<order>/pay")
def pay(order: str) -> str:
    # The look only saves a call. The key is what makes a second click or a crash harmless.
    if not is_paid(order):
        record_payment(order, charge(1999, key=f"order-{order}"))
    book_delivery(order)
    return "Thank you."


@app.post("/webhooks")
def delivery_booked() -> str:
    delivery = verified_event(request.data, dict(request.headers))["data"]
    fee = charge(delivery["price"]["amountMinor"], key=f"fee-{delivery['externalRef']}")
    record_payment(delivery["orderId"], fee)
    return ""
