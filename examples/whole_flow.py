"""Authorizes a purchase, pays, reports the outcome and places an order: each just once, whatever
is lost, and even if the program runs again or twice at once.

    semel check -- python3 examples/whole_flow.py
"""

import json
import os
import random
import time
import uuid
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

ORDER = "order-1001"
# This file stands in for your payment provider, which makes one charge for each key that it is
# given. Derive that key from your own order's id, so that it is the same if you authorize again.
CHARGE = Path(os.environ.get("SEMEL_RUN_DIR", "."), f"charge-{ORDER}")


class RefusedError(Exception):
    """A final 4xx, by its code."""


def call(api: str, path: str, body: object = None, key: str | None = None) -> Any:
    """Sends one request until it has a final answer. Nothing changes between attempts."""
    headers = {"Authorization": "Bearer " + os.environ[f"{api}_API_KEY"]}
    headers |= {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
    data = None if body is None else json.dumps(body).encode()
    request = Request(os.environ[f"{api}_BASE_URL"] + path, data, headers)
    for attempt in range(5):
        wait = 0.05 * 2**attempt * random.uniform(0.5, 1)
        try:
            with urlopen(request, timeout=2) as response:
                return json.load(response)
        except HTTPError as error:
            if error.headers["X-Should-Retry"] == "false":
                raise RefusedError(json.load(error)["error"]["code"]) from error
            if error.code == 429:
                wait += int(error.headers["Retry-After"])
        except (OSError, HTTPException):
            pass
        time.sleep(wait)
    raise SystemExit(f"no answer from {path}")


def pay() -> None:
    terms = {"mode": "binding", "amount_minor": 1999, "merchant": "Amazon"}
    bound = call("QUATTRINO", "/api/v1/authorize", terms, key=ORDER)
    # A replay shows the first answer, so after a restart only this says whether it is still to pay.
    path = f"/api/v1/authorizations/{bound['authorization_id']}"
    while (now := call("QUATTRINO", path + "?wait=1"))["status"] == "pending_approval":
        pass
    if now["status"] == "active":
        CHARGE.touch()
    # An earlier run may have paid and then died, and the authorization may have ended since.
    if now["status"] in ("active", "expired", "cancelled") and CHARGE.exists():
        try:
            now = call("QUATTRINO", path + "/outcome", {"status": "succeeded", "late": True})
        except RefusedError as refusal:
            if str(refusal) != "outcome_already_recorded":
                raise
            now = call("QUATTRINO", path)  # An earlier attempt or another worker reported it.
    # The status cannot tell, because a payment that failed is "consumed" too.
    if not now["outcome"] or now["outcome"]["status"] != "succeeded":
        raise SystemExit(f"{ORDER} is not paid. {now['next_step']}")


def ship() -> Any:
    # No quote is sent: two workers would each get their own, and so send different requests.
    order = {"externalRef": ORDER, "dropoff": {"address": "Storgata 1, Oslo"}}
    return call("DELIVR", "/v1/merchant/orders", order, str(uuid.uuid5(uuid.NAMESPACE_URL, ORDER)))


pay()
print(ship()["orderId"])
