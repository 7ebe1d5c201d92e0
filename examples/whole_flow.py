"""Authorizes a purchase, reports its outcome, gets a quote and places an order: each just once,
whatever is lost, and even if the program is killed and started again.

    semel check -- python3 examples/whole_flow.py
"""

import json
import os
import random
import time
import uuid
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

ORDER = "order-1001"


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
    while (status := call("QUATTRINO", path + "?wait=1")["status"]) == "pending_approval":
        pass
    if status == "active":
        try:
            call("QUATTRINO", path + "/outcome", {"status": "succeeded"})
        except RefusedError as refusal:
            if str(refusal) != "outcome_already_recorded":  # News of our own first attempt.
                raise
    elif status != "consumed":
        raise SystemExit(f"the purchase is {status}")


def ship() -> Any:
    # After a restart there would be a new quote, and so another request under the same key.
    if placed := call("DELIVR", f"/v1/merchant/orders?externalRef={ORDER}")["data"]:
        return placed[0]
    quote = call("DELIVR", "/v1/merchant/quotes", {"dropoff": {"address": "Storgata 1, Oslo"}})
    order = {"quoteId": quote["quoteId"], "externalRef": ORDER}
    return call("DELIVR", "/v1/merchant/orders", order, str(uuid.uuid5(uuid.NAMESPACE_URL, ORDER)))


pay()
print(ship()["orderId"])
