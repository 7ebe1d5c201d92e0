"""Makes one payment or refund through a provider's own SDK: `sdks.py PROVIDER right|wrong`.

A right program makes its key from its order. A wrong one leaves the key to the SDK, or makes a new
one where it must send one. The short timeouts only make the check quick.
"""

import sys
import uuid

KEY = "order-1001-once" if sys.argv[2] == "right" else None
TIMEOUT = 3


def stripe_client():
    import stripe

    return stripe.StripeClient("sk_test_made_up", http_client=stripe.RequestsClient(TIMEOUT))


def stripe():
    payment = stripe_client().v1.payment_intents.create(
        {
            "amount": 2450,
            "currency": "usd",
            "payment_method": "pm_card_visa",
            "confirm": True,
            "expand": ["latest_charge"],
        },
        {"idempotency_key": KEY},
    )
    assert (payment.status, payment.latest_charge.amount) == ("succeeded", 2450)


def stripe_v2():
    event = stripe_client().v2.billing.meter_events.create(
        {"event_name": "seats", "payload": {"stripe_customer_id": "cus_1001", "value": "3"}},
        {"idempotency_key": KEY} if KEY else {},
    )
    assert event.event_name == "seats"


def paypal():
    from paypalserversdk.http.auth.o_auth_2 import ClientCredentialsAuthCredentials
    from paypalserversdk.paypal_serversdk_client import PaypalServersdkClient

    login = ClientCredentialsAuthCredentials("made-up-id", "made-up-secret")
    client = PaypalServersdkClient(client_credentials_auth_credentials=login, timeout=TIMEOUT)
    refund = client.payments.refund_captured_payment(
        {
            "capture_id": "2GG279541U471931P",
            "paypal_request_id": KEY,
            "body": {"amount": {"value": "24.50", "currency_code": "USD"}},
        }
    )
    assert (refund.body.status, refund.body.amount.value) == ("COMPLETED", "24.50")


def square():
    from square import Square
    from square.environment import SquareEnvironment

    client = Square(token="made-up", environment=SquareEnvironment.SANDBOX, timeout=TIMEOUT)
    answer = client.payments.create(
        source_id="cnon:card-nonce-ok",
        idempotency_key=KEY or str(uuid.uuid4()),
        amount_money={"amount": 2450, "currency": "USD"},
    )
    assert (answer.payment.status, answer.payment.total_money.amount) == ("COMPLETED", 2450)


def adyen():
    import Adyen

    client = Adyen.Adyen(xapikey="made-up", platform="test", http_timeout=TIMEOUT)
    payment = {
        "amount": {"currency": "EUR", "value": 2450},
        "reference": "order-1001",
        "paymentMethod": {"type": "scheme", "storedPaymentMethodId": "8415995487234100"},
        "merchantAccount": "Shop",
    }
    answer = client.checkout.payments_api.payments(payment, idempotency_key=KEY)
    assert answer.message["resultCode"] == "Authorised"


def gocardless():
    import gocardless_pro

    client = gocardless_pro.Client(access_token="made-up", environment="sandbox", timeout=TIMEOUT)
    payment = client.payments.create(
        params={"amount": 2450, "currency": "GBP", "links": {"mandate": "MD0001001"}},
        headers={"Idempotency-Key": KEY} if KEY else {},
    )
    assert (payment.amount, payment.links.mandate) == (2450, "MD0001001")


def mollie():
    from mollie.api.client import Client

    client = Client(timeout=TIMEOUT)
    client.set_api_key("test_madeup")
    refund = client.payments.get("tr_7UhSN1zuXS").refunds.create(
        {"amount": {"currency": "EUR", "value": "24.50"}}, idempotency_key=KEY or ""
    )
    assert refund.amount["value"] == "24.50"


def razorpay():
    import razorpay

    refund = razorpay.Client(auth=("made-up-id", "made-up-secret")).payment.refund(
        "pay_29QQoUBi66xm2f",
        {"amount": 2450},
        headers={"X-Refund-Idempotency": KEY} if KEY else {},
        timeout=TIMEOUT,
    )
    assert (refund["amount"], refund["payment_id"]) == (2450, "pay_29QQoUBi66xm2f")


def resend():
    import resend

    resend.api_key = "made-up"
    resend.default_http_client = resend.RequestsClient(timeout=TIMEOUT)
    email = {"from": "shop@shop.test", "to": "buyer@shop.test", "subject": "Paid", "text": "24.50"}
    assert resend.Emails.send(email, {"idempotency_key": KEY})["id"]


def checkout_com():
    from checkout_sdk.checkout_sdk import CheckoutSdk
    from checkout_sdk.environment import Environment

    builder = CheckoutSdk.builder().secret_key("sk_sbox_" + "a" * 27)
    client = builder.environment(Environment.sandbox()).environment_subdomain("shop1001").build()
    payment = {"source": {"type": "id", "id": "src_1001"}, "amount": 2450, "currency": "GBP"}
    assert client.payments.request_payment(payment, KEY).approved


def amazon():
    import boto3

    login = {"aws_access_key_id": "made-up", "aws_secret_access_key": "made-up"}
    client = boto3.client("sns", region_name="eu-west-1", **login)
    assert client.publish(PhoneNumber="+15555550100", Message="Paid")["MessageId"]


globals()[sys.argv[1]]()
