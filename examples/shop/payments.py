"""The shop's calls to Stripe, through Stripe's own SDK."""

import os
from typing import cast

import stripe
from flask import request

client = stripe.StripeClient(
    os.environ["STRIPE_API_KEY"], max_network_retries=2, http_client=stripe.RequestsClient(3)
)


def charge(order: str, key: str | None = None) -> str:
    """Charges the customer's saved card. With no key, the SDK makes one for this call alone."""
    payment = client.v1.payment_intents.create(
        {
            "amount": 1999,
            "currency": "usd",
            "payment_method": "pm_card_visa",
            "confirm": True,
            "metadata": {"order": order},
        },
        {"idempotency_key": key},
    )
    return payment.id


def payment_in_the_webhook() -> stripe.PaymentIntent | None:
    """Checks the request's signature. Gives a payment only if the event says that it succeeded."""
    signature, secret = request.headers["Stripe-Signature"], os.environ["STRIPE_WEBHOOK_SECRET"]
    event = client.construct_event(request.data, signature, secret)
    if event.type != "payment_intent.succeeded":
        return None
    return cast(stripe.PaymentIntent, event.data.object)


def paid_orders() -> set[str]:
    payments = client.v1.payment_intents.list().auto_paging_iter()
    return {payment.metadata["order"] for payment in payments if payment.status == "succeeded"}
