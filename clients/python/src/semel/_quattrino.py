"""The agent's client."""

import math
import time
import uuid
import warnings
from dataclasses import replace
from typing import Literal, Unpack

from ._authorization import Authorization, Terms
from ._client import Api, ApiError, Client, Json, given, segment
from ._styles import AsyncClient, BlockingClient, awaitable, blocking

LONG_POLL_SECONDS = 30


class QuattrinoError(ApiError):
    """An error from the Quattrino API, or the lack of any answer."""


API = Api("QUATTRINO_BASE_URL", "QUATTRINO_API_KEY", QuattrinoError)


async def authorize_binding(
    client: Client, *, idempotency_key: str | None = None, **terms: Unpack[Terms]
) -> Authorization:
    """Asks to spend, and reserves the money if the decision is AUTHORIZED.

    Pass a key that names your unit of work. The default covers only this call's own retries.
    """
    key = f"qtrn-{uuid.uuid4()}" if idempotency_key is None else idempotency_key
    return await _post(client, "/authorize", given(mode="binding", **terms), key)


async def dry_run(
    client: Client, *, idempotency_key: str | None = None, **terms: Unpack[Terms]
) -> Authorization:
    """Gives the decision that a binding would get, and reserves nothing."""
    return await _post(client, "/authorize", given(mode="dry_run", **terms), idempotency_key)


async def execute(
    client: Client,
    authorization_id: str | None = None,
    *,
    route: Literal["transactions", "merchant-payments", "services"] | None = None,
    idempotency_key: str | None = None,
    **terms: Unpack[Terms],
) -> Authorization:
    """Consumes an authorization through a sandbox adapter, or binds and consumes `terms`.

    The route defaults to "services" if there is a `service_id`, and else to "transactions".
    """
    service = terms.get("service_id")
    match route or ("services" if service else "transactions"):
        case "transactions":
            path = "/agent/transactions"
        case "merchant-payments":
            path = "/agent/merchant-payments/purchase"
        case "services" if service:
            path = f"/agent/services/{segment(service)}/purchase"
        case _:
            raise ValueError(
                'route is "transactions", "merchant-payments" or, with service_id, "services".'
            )
    key = f"qtrn-exec-{uuid.uuid4()}" if idempotency_key is None else idempotency_key
    return await _post(client, path, given(authorization_id=authorization_id, **terms), key)


async def record_outcome(
    client: Client,
    authorization_id: str,
    status: Literal["succeeded", "failed"],
    *,
    amount_minor: int | None = None,
    reference: str | None = None,
    late: bool = False,
) -> Authorization:
    """Reports how the payment went. With `late`, it counts even after an expiry or a cancel.

    If an outcome is already stored, gives that one. If it contradicts this report, the result
    has `outcome_conflict`, and a `RuntimeWarning` says so.
    """
    path = f"/authorizations/{segment(authorization_id)}/outcome"
    report = given(status=status, amount_minor=amount_minor, reference=reference)
    try:
        return await _post(client, path, report | given(late=late or None))
    except QuattrinoError as error:
        if error.code != "outcome_already_recorded":
            raise
    stored = await get_authorization(client, authorization_id)
    if not _contradicts(stored, report):
        return stored
    message = f"{authorization_id} already has {stored.outcome}, so {report} was not recorded."
    warnings.warn(message, RuntimeWarning, stacklevel=3)
    return replace(stored, outcome_conflict=True)


async def cancel(client: Client, authorization_id: str) -> Authorization:
    """Frees an active authorization's money, or withdraws one that waits."""
    return await _post(client, f"/authorizations/{segment(authorization_id)}/cancel", {})


async def get_authorization(client: Client, authorization_id: str) -> Authorization:
    path = f"/api/v1/authorizations/{segment(authorization_id)}"
    return Authorization._of(await client._call("GET", path))


async def wait_for_approval(
    client: Client, authorization_id: str, *, timeout: float = math.inf
) -> Authorization:
    """Gives the authorization once it no longer waits on the owner, whatever the ruling.

    Raises `TimeoutError` if it still waits after `timeout` seconds.
    """
    path = f"/api/v1/authorizations/{segment(authorization_id)}"
    deadline = time.monotonic() + timeout
    while True:
        asked = time.monotonic()
        wait = math.ceil(max(0, min(deadline - asked, LONG_POLL_SECONDS)))
        found = Authorization._of(await client._call("GET", f"{path}?wait={wait}", wait=wait))
        if found.status not in ("pending_approval", "needs_information"):
            return found
        if time.monotonic() >= deadline:
            raise TimeoutError(f"{authorization_id} is still {found.status}.")
        # A server that does not hold the poll is asked once a second, not in a spin.
        await client._sleep(max(0, asked + 1 - time.monotonic()))


async def _post(client: Client, path: str, body: Json, key: str | None = None) -> Authorization:
    answered = Authorization._of(await client._call("POST", f"/api/v1{path}", body, key=key))
    if ignored := ", ".join(answered.ignored_fields):
        message = f"The server ignored what is not a term, and may be misspelt: {ignored}."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return answered


def _contradicts(stored: Authorization, report: Json) -> bool:
    """Another status, another amount, or another payment's reference."""
    outcome = stored.outcome
    return outcome is not None and (
        outcome.status != report["status"]
        or (stored.paid and outcome.amount_minor != report.get("amount_minor", stored.amount_minor))
        or len({outcome.reference, report.get("reference")} - {None}) > 1
    )


class Quattrino(BlockingClient):
    """Its settings default to `QUATTRINO_BASE_URL` and `QUATTRINO_API_KEY`."""

    _api = API

    authorize_binding = blocking(authorize_binding)
    dry_run = blocking(dry_run)
    execute = blocking(execute)
    record_outcome = blocking(record_outcome)
    cancel = blocking(cancel)
    get_authorization = blocking(get_authorization)
    wait_for_approval = blocking(wait_for_approval)


class AsyncQuattrino(AsyncClient):
    """`Quattrino` for asyncio, with the same methods and the same retries."""

    _api = API

    authorize_binding = awaitable(authorize_binding)
    dry_run = awaitable(dry_run)
    execute = awaitable(execute)
    record_outcome = awaitable(record_outcome)
    cancel = awaitable(cancel)
    get_authorization = awaitable(get_authorization)
    wait_for_approval = awaitable(wait_for_approval)
