"""A web shop that looks careful, and charges twice. Its keys are new for each request it gets."""

from uuid import uuid4

from apis import book_delivery, charge
from database import is_paid, record_payment
from flask import Flask, request
from subscribe import verified_event

app = Flask(__name__)


@app.post("/orders/<order>/pay")
def pay(order: str) -> str:
    # Two clicks both find it unpaid. So does a click after a crash between paying and recording.
    if not is_paid(order):
        record_payment(order, charge(1999, key=str(uuid4())))
    book_delivery(order)
    return "Thank you."


@app.post("/webhooks")
def delivery_booked() -> str:
    delivery = verified_event(request.data, dict(request.headers))["data"]
    # The same event can arrive again.
    fee = charge(delivery["price"]["amountMinor"], key=str(uuid4()))
    record_payment(delivery["orderId"], fee)
    return ""
