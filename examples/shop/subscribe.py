"""Run as a program, it subscribes the shop to hear of each delivery that is booked."""

import os
from typing import Any

from apis import post
from database import FOLDER
from standardwebhooks.webhooks import Webhook

SECRET = FOLDER / "webhook-secret"


def verified_event(body: bytes, headers: dict[str, str]) -> Any:
    return Webhook(SECRET.read_text()).verify(body, headers)


if __name__ == "__main__":
    webhook = {"url": os.environ["SEMEL_APP_URL"] + "/webhooks", "types": ["order.placed"]}
    url = os.environ["SEMEL_URL"] + "/api/v1/webhooks"
    SECRET.write_text(post(url, webhook, "shop-webhook", os.environ["SEMEL_OWNER_KEY"])["secret"])
