"""Serves dj-stripe's webhook, and credits each payment. Its argument says from where: a `receiver`
of the event, or the `signal` that follows each delivery. `migrate` only makes the database.
"""

import os
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.urls import include, path

DATABASE = Path(os.environ.get("SEMEL_RUN_DIR", ".")) / "shop.db"
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATABASE}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "djstripe"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="made-up",
    STRIPE_TEST_SECRET_KEY="sk_test_" + "madeup" * 4,
    DJSTRIPE_FOREIGN_KEY_TO_FIELD="id",
)
django.setup()

from djstripe.event_handlers import djstripe_receiver  # noqa: E402
from djstripe.models import WebhookEndpoint  # noqa: E402
from djstripe.signals import webhook_post_process  # noqa: E402

urlpatterns = [path("stripe/", include("djstripe.urls", namespace="djstripe"))]


def credit(event, **_):
    if event.type == "payment_intent.succeeded":
        connection.cursor().execute("INSERT INTO credits VALUES (%s)", [event.data["object"]["id"]])


if sys.argv[1] == "migrate":
    call_command("migrate", verbosity=0)
    connection.cursor().execute("CREATE TABLE credits (payment)")
    uuid, secret = os.environ["ENDPOINT"], os.environ["SEMEL_WEBHOOK_SECRET"]
    WebhookEndpoint.objects.create(id="we_1", djstripe_uuid=uuid, secret=secret, enabled_events=[])
    sys.exit()
if sys.argv[1] == "receiver":
    djstripe_receiver("payment_intent.succeeded")(credit)
else:
    webhook_post_process.connect(lambda instance, **_: credit(instance.event), weak=False)
call_command("runserver", os.environ["PORT"], use_reloader=False, skip_checks=True)
