"""The merchant's client."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self
from urllib.parse import urlencode

from ._client import Answer, ApiError, Client, Json, given, segment

ORDERS = "/v1/merchant/orders"
QUOTES = "/v1/merchant/quotes"


class DelivrError(ApiError):
    """An error from the Delivr API, or the lack of any answer."""


@dataclass(frozen=True)
class Quote:
    quote_id: str
    amount_minor: int
    currency: str
    expires_at: datetime
    #: The body as it came, with every other member.
    raw: Json = field(repr=False)

    @classmethod
    def _of(cls, body: Json) -> Self:
        price, expires_at = body["price"], datetime.fromisoformat(body["expiresAt"])
        return cls(body["quoteId"], price["amountMinor"], price["currency"], expires_at, body)


@dataclass(frozen=True)
class Order:
    order_id: str
    status: Literal["placed", "assigned", "picked_up", "delivered", "cancelled"]
    quote_id: str | None
    external_ref: str | None
    amount_minor: int
    currency: str
    #: If true, every field is as it was in the first answer.
    idempotent_replay: bool
    #: The body as it came, with every other member.
    raw: Json = field(repr=False)

    @classmethod
    def _of(cls, answer: Answer) -> Self:
        body = answer.body
        return cls(
            order_id=body["orderId"],
            status=body["status"],
            quote_id=body.get("quoteId"),
            external_ref=body.get("externalRef"),
            amount_minor=body["price"]["amountMinor"],
            currency=body["price"]["currency"],
            idempotent_replay=answer.headers.get("Idempotent-Replayed") == "true",
            raw=body,
        )


class Delivr(Client):
    """Its settings default to `DELIVR_BASE_URL` and `DELIVR_API_KEY`.

    A write with no `idempotency_key` gets a random one, which covers only that call's own retries.
    """

    _variables = "DELIVR"
    _error = DelivrError
    _bad_key_status = 400

    @staticmethod
    def key_for(reference: str) -> str:
        """The same UUID for the same reference, in every process. Name each action apart."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, reference))

    def create_quote(self, **members: object) -> Quote:
        """Prices a delivery. Members such as `pickup`, `dropoff` and `parcels` go as given."""
        return Quote._of(self._call("POST", QUOTES, given(**members)).body)

    def get_quote(self, quote_id: str) -> Quote:
        return Quote._of(self._call("GET", f"{QUOTES}/{segment(quote_id)}").body)

    def create_order(
        self,
        *,
        quote_id: str | None = None,
        external_ref: str | None = None,
        idempotency_key: str | None = None,
        **members: object,
    ) -> Order:
        """Places an order, or gives the one that the quote or the reference already has."""
        body = given(quoteId=quote_id, externalRef=external_ref) | given(**members)
        return self._write("POST", ORDERS, body, idempotency_key)

    def get_order(self, order_id: str) -> Order:
        return Order._of(self._call("GET", f"{ORDERS}/{segment(order_id)}"))

    def find_order(self, external_ref: str) -> Order | None:
        """The newest order with this reference. Ask before a restarted program quotes again."""
        found = self._call("GET", f"{ORDERS}?{urlencode({'externalRef': external_ref})}&limit=1")
        return next((Order._of(Answer(body, found.headers)) for body in found.body["data"]), None)

    def update_order(
        self, order_id: str, *, notes: str | None, idempotency_key: str | None = None
    ) -> Order:
        path = f"{ORDERS}/{segment(order_id)}"
        return self._write("PATCH", path, {"notes": notes}, idempotency_key)

    def cancel_order(self, order_id: str, *, idempotency_key: str | None = None) -> Order:
        return self._write("POST", f"{ORDERS}/{segment(order_id)}/cancel", {}, idempotency_key)

    def _write(self, method: str, path: str, body: Json, key: str | None) -> Order:
        key = str(uuid.uuid4()) if key is None else key
        return Order._of(self._call(method, path, body, key=key))
