"""Is given to `pretix shell`. It makes an order that was paid through Stripe, and an API token."""

import json
from decimal import Decimal

from django.db.transaction import atomic
from django.utils.timezone import now
from django_scopes import scopes_disabled
from pretix.base.models import Event, Order, Organizer, Team

with scopes_disabled(), atomic():
    organizer = Organizer.objects.create(name="Shop", slug="shop")
    event = Event.objects.create(
        organizer=organizer,
        name="Show",
        slug="show",
        date_from=now(),
        currency="EUR",
        plugins="pretix.plugins.stripe",
    )
    event.settings.payment_stripe__enabled = True
    event.settings.payment_stripe_secret_key = "sk_test_made_up"
    team = Team.objects.create(organizer=organizer, all_events=True, all_event_permissions=True)
    team.tokens.create(name="Staff", token="made-up-token")
    order = Order.objects.create(
        event=event,
        code="ABC12",
        status=Order.STATUS_PAID,
        datetime=now(),
        expires=now(),
        total=Decimal("24.50"),
        sales_channel=organizer.sales_channels.get(identifier="web"),
    )
    order.create_transactions()
    order.payments.create(
        provider="stripe", amount=order.total, state="confirmed", info=json.dumps({"id": "ch_1001"})
    )
