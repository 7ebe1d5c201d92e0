"""The shop's calls to its payment provider and to Delivr. Every attempt sends the same key."""

import os
import uuid
from typing import Any

import httpx
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_fixed


def is_temporary(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in (409, 429) or error.response.is_server_error
    return isinstance(error, httpx.TransportError)


@retry(retry=retry_if_exception(is_temporary), stop=stop_after_attempt(4), wait=wait_fixed(1))
def post(url: str, body: object, key: str, api_key: str = "test") -> Any:
    headers = {"Idempotency-Key": key, "Authorization": f"Bearer {api_key}"}
    return httpx.post(url, json=body, headers=headers, timeout=2).raise_for_status().json()


def charge(amount: int, key: str) -> str:
    return str(post(os.environ["PAYMENTS_URL"] + "/v1/charges", {"amount": amount}, key)["id"])


def book_delivery(order: str) -> None:
    url = os.environ["DELIVR_BASE_URL"] + "/v1/merchant/orders"
    key = str(uuid.uuid5(uuid.NAMESPACE_URL, order))
    post(url, {"externalRef": order}, key, os.environ["DELIVR_API_KEY"])
