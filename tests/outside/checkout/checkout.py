"""Authorizes and captures a payment with Stripe's SDK. The argument says where keys come from."""

import os
import sys
import time

import stripe

style = sys.argv[1]
client = stripe.StripeClient(
    "sk_test_checkout",
    base_addresses={"api": os.environ["STRIPE_API_BASE"]},
    http_client=stripe.RequestsClient(timeout=2),
    max_network_retries=2,
)


def call(method, *arguments, key):
    options = {"idempotency_key": key} if style == "order_key" else {}
    for _ in range(2 if style == "loop" else 0):
        try:
            return method(*arguments, options=options)
        except stripe.APIConnectionError:
            time.sleep(0.1)
    return method(*arguments, options=options)


terms = {"amount": 1999, "currency": "usd", "payment_method": "pm_card_visa"}
terms |= {"confirm": True, "capture_method": "manual"}
intent = call(client.v1.payment_intents.create, terms, key="order-1001-create")
intent = call(client.v1.payment_intents.capture, intent.id, key="order-1001-capture")
assert intent.status == "succeeded"
