"""What both clients share: their settings, their error and the retry loop."""

import json
import os
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import MAXYEAR
from email.utils import mktime_tz, parsedate_tz
from typing import Any, ClassVar, Self
from urllib.parse import quote

import httpx

from ._deadline import send_within

Json = dict[str, Any]

# Above 500, so that a loop which retries `status >= 500` also retries a lost answer.
NETWORK_FAILURE = 599
FIRST_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 8.0
# A server that asks for a longer wait than this gets no retry: the caller should decide.
MAX_RETRY_AFTER_SECONDS = 120.0

IN_FLIGHT = ("idempotent_request_in_progress", "idempotency_key_in_flight")
# httpx's other errors, such as a URL with no scheme, are mistakes that no retry mends.
LOST = (
    httpx.TimeoutException,
    httpx.NetworkError,
    httpx.RemoteProtocolError,
    httpx.ProxyError,
    httpx.DecodingError,
)


class ApiError(Exception):
    """A refusal, or a failure that outlasted the retries. A decision such as DENIED is neither."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        details: Json | None = None,
        request_id: str | None = None,
    ) -> None:
        super().__init__(status, code, message)
        self.status = status
        self.code = code
        self.message = message
        self.details = details or {}
        self.request_id = request_id
        #: The key that the call used, a default one too. Send it again to go on retrying.
        self.idempotency_key: str | None = None

    @property
    def retryable(self) -> bool:
        """Whether the same request, sent again later with the same key, can succeed."""
        return self.status >= 500 or self.status in (408, 429) or self.code in IN_FLIGHT

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.message}"


@dataclass(frozen=True)
class Answer:
    body: Json
    headers: httpx.Headers


class Client:
    _variables: ClassVar[str]
    _error: ClassVar[type[ApiError]] = ApiError
    #: The status with which the API refuses a malformed idempotency key.
    _bad_key_status: ClassVar[int] = 422

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 10.0,
        max_retries: int = 4,
        http_client: httpx.Client | None = None,
    ) -> None:
        """Each attempt has `timeout` seconds in all. An `http_client` stays yours to close."""
        self._base_url = self._setting(base_url, "base_url").rstrip("/")
        self._api_key = self._setting(api_key, "api_key")
        if not _fits_a_header(self._api_key):
            raise ValueError("The API key must be printable ASCII.")
        self._timeout = timeout
        self._max_retries = max_retries
        self._http = http_client or httpx.Client()
        self._owns_http = http_client is None

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _setting(self, given: str | None, name: str) -> str:
        variable = f"{self._variables}_{name.upper()}"
        value = (os.environ.get(variable, "") if given is None else given).strip()
        if not value:
            raise ValueError(f"Pass {name}=, or set {variable}.")
        return value

    def _call(
        self,
        method: str,
        path: str,
        body: Mapping[str, object] | None = None,
        *,
        key: str | None = None,
        wait: float = 0,
    ) -> Answer:
        """Sends the same bytes until they have a final answer, or the retries run out."""
        headers = {"Authorization": f"Bearer {self._api_key}"}
        if key is not None:
            if not _fits_a_header(key):
                problem = "An idempotency key must be printable ASCII, with no space at either end."
                raise self._error(self._bad_key_status, "idempotency_key_required", problem)
            headers["Idempotency-Key"] = key
        timeout = self._timeout + wait
        request = self._http.build_request(
            method, self._base_url + path, json=body, headers=headers, timeout=timeout
        )
        retries, backoff = 0, FIRST_BACKOFF_SECONDS
        while True:
            answer, retry_after = self._attempt(request, timeout)
            if isinstance(answer, Answer):
                return answer
            is_spent = retries >= self._max_retries or retry_after > MAX_RETRY_AFTER_SECONDS
            if is_spent or not answer.retryable:
                answer.idempotency_key = key
                raise answer
            time.sleep(retry_after + backoff * random.uniform(0.5, 1))
            retries, backoff = retries + 1, min(backoff * 2, MAX_BACKOFF_SECONDS)

    def _attempt(self, request: httpx.Request, timeout: float) -> tuple[Answer | ApiError, float]:
        """Also gives the seconds that the server asks a retry to wait."""
        try:
            response, content = send_within(timeout, self._http, request)
        except LOST as cause:
            lost = self._error(NETWORK_FAILURE, "network_error", repr(cause))
            lost.__cause__ = cause
            return lost, 0
        body = _json_object(content)
        if response.is_success and body is not None:
            return Answer(body, response.headers), 0
        if response.is_success:
            return self._error(NETWORK_FAILURE, "network_error", "The answer is not JSON."), 0
        # A proxy's own error has no envelope.
        told = body["error"] if body and isinstance(body.get("error"), dict) else {}
        error = self._error(
            response.status_code,
            told.get("code", "http_error"),
            told.get("message", response.reason_phrase),
            told.get("details"),
            response.headers.get("Request-Id"),
        )
        return error, _seconds_to_wait(response.headers.get("Retry-After", ""), error)


def _seconds_to_wait(retry_after: str, error: ApiError) -> float:
    """`Retry-After` is a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    if (date := parsedate_tz(retry_after)) and date[0] <= MAXYEAR:
        return max(0, mktime_tz(date) - time.time())
    return float(error.details.get("retry_after_seconds", 0))


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable() and text == text.strip()


def _json_object(content: bytes) -> Json | None:
    try:
        body = json.loads(content)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def given(**members: object) -> Json:
    """The members that are not `None`."""
    return {name: value for name, value in members.items() if value is not None}


def segment(text: str) -> str:
    """An id as one segment of a path, whatever it holds."""
    if text in ("", ".", ".."):
        raise ValueError(f"{text!r} is not an id.")
    return quote(text, safe="")
