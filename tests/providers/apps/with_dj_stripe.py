"""Charges a customer with dj-stripe, under a key from the order. With `refund`, it also refunds a
part of that charge. With `migrate`, it only makes the database `shop.db`, which each run copies.
"""

import os
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

DATABASE = Path(os.environ.get("SEMEL_RUN_DIR", ".")) / "shop.db"
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATABASE}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "djstripe"],
    STRIPE_TEST_SECRET_KEY="sk_test_" + "madeup" * 4,
    DJSTRIPE_FOREIGN_KEY_TO_FIELD="id",
)
django.setup()

from django.contrib.auth.models import User  # noqa: E402
from djstripe.models import Customer  # noqa: E402

if sys.argv[1] == "migrate":
    call_command("migrate", verbosity=0)
    User.objects.create(username="buyer", email="buyer@shop.test")
    sys.exit()
if not DATABASE.exists():
    shutil.copy("shop.db", DATABASE)

customer, _ = Customer.get_or_create(User.objects.get())
charge = customer.charge(Decimal("24.50"), currency="usd", idempotency_key="order-1001")
if sys.argv[1] == "refund" and not charge.refunds.exists():
    charge.refund(Decimal("5.00"))
