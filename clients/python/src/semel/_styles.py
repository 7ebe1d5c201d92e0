"""The two styles of client: one that blocks, and one for asyncio.

Each operation is a coroutine function that takes a client. `blocking` and `awaitable` make a method
of it, with its signature and its documentation.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

import httpx

from ._client import Client
from ._deadline import send_within

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate[Client, P], Coroutine[Any, Any, T]]


class BlockingClient(Client):
    _http: httpx.Client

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
        super().__init__(base_url, api_key, timeout, max_retries)
        self._http = http_client or httpx.Client()
        self._owns_http = http_client is None

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _send(self, request: httpx.Request, seconds: float) -> tuple[httpx.Response, bytes]:
        return send_within(seconds, self._http, request)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class AsyncClient(Client):
    _http: httpx.AsyncClient

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 10.0,
        max_retries: int = 4,
        http_client: httpx.AsyncClient | None = None,
    ) -> None:
        """Each attempt has `timeout` seconds in all. An `http_client` stays yours to close."""
        super().__init__(base_url, api_key, timeout, max_retries)
        self._http = http_client or httpx.AsyncClient()
        self._owns_http = http_client is None

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(self, request: httpx.Request, seconds: float) -> tuple[httpx.Response, bytes]:
        async with asyncio.timeout(seconds):
            response = await self._http.send(request)
        return response, response.content

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def blocking(operation: Operation[P, T]) -> Callable[Concatenate[Client, P], T]:
    """A blocking client never suspends, so the coroutine's first step runs it to its end."""

    @wraps(operation)
    def method(client: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            operation(client, *args, **kwargs).send(None)
        except StopIteration as ended:
            return cast(T, ended.value)
        raise RuntimeError("A blocking client cannot wait for an event loop.")

    return method


def awaitable(operation: Operation[P, T]) -> Operation[P, T]:
    """As many frames deep as `blocking`, so that a warning names the caller's line in both."""

    @wraps(operation)
    async def method(client: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await operation(client, *args, **kwargs)

    return method
