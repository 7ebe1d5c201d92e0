"""A Django shop on PostgreSQL, whose handler looks whether an event is booked and then books it.

The right one does both under a lock on the account's row.
"""

import json
import os
import sys
from contextlib import nullcontext

import django
from common import IS_RIGHT, pay
from django.conf import settings
from django.core.management import call_command
from django.db import connection, models, transaction
from django.http import HttpResponse
from django.urls import path

database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["SEMEL_RUN_ID"]}
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], DATABASES={"default": database})
django.setup()


class Account(models.Model):
    balance = models.IntegerField()

    class Meta:
        app_label = "shop"


class Event(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


def check_out(_):
    pay()
    return HttpResponse()


def webhook(request):
    event = json.loads(request.body)
    if event["type"] == "payment_intent.succeeded":
        with transaction.atomic() if IS_RIGHT else nullcontext():
            if IS_RIGHT:
                Account.objects.select_for_update().get()
            if not Event.objects.filter(name=event["id"]).exists():
                Event.objects.create(name=event["id"])
                amount = event["data"]["object"]["amount"]
                Account.objects.update(balance=models.F("balance") + amount)
    return HttpResponse()


urlpatterns = [path("pay", check_out), path("webhook", webhook)]

if "migrate" in sys.argv:
    with connection.schema_editor() as editor:
        editor.create_model(Account)
        editor.create_model(Event)
    Account.objects.create(balance=0)
else:
    call_command("runserver", os.environ["PORT"], use_reloader=False)
