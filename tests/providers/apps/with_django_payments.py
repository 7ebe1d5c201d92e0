"""Takes a payment with django-payments and PayPal, and refunds a part of it.

The library's own record says which steps are done, so a second run goes on where the first stopped.
"""

import contextlib
import os
from decimal import Decimal
from pathlib import Path

import django
from django.conf import settings

DATABASE = Path(os.environ["SEMEL_RUN_DIR"]) / "shop.db"
is_new = not DATABASE.exists()
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATABASE}},
    INSTALLED_APPS=["payments"],
    PAYMENT_HOST="shop.test",
    PAYMENT_VARIANTS={
        "paypal": ("payments.paypal.PaypalProvider", {"client_id": "made-up", "secret": "made-up"})
    },
    ROOT_URLCONF="payments.urls",
)
django.setup()

from django.db import connection  # noqa: E402
from django.test import RequestFactory  # noqa: E402
from payments import PaymentStatus, RedirectNeeded  # noqa: E402
from payments.core import provider_factory  # noqa: E402
from payments.models import BasePayment  # noqa: E402


class Payment(BasePayment):
    class Meta:
        app_label = "payments"

    def get_success_url(self):
        return "/thanks"

    def get_failure_url(self):
        return "/sorry"


if is_new:
    with connection.schema_editor() as editor:
        editor.create_model(Payment)
    Payment.objects.create(variant="paypal", total=Decimal("24.50"), currency="USD")

payment = Payment.objects.get()
if not payment.transaction_id:
    with contextlib.suppress(RedirectNeeded):
        payment.get_form()
if not payment.captured_amount:
    buyer_returns = RequestFactory().get("/", {"token": "EC-1", "PayerID": "BUYER1"})
    assert provider_factory("paypal").process_data(payment, buyer_returns).url == "/thanks"
if payment.status != PaymentStatus.REFUNDED and payment.captured_amount == payment.total:
    payment.refund(Decimal("5.00"))
