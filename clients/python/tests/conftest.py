"""Runs a test that uses `style` twice: with the blocking clients, and with the asyncio ones."""

import asyncio
import inspect
import time
from threading import Thread
from types import SimpleNamespace

import httpx
import pytest
import semel as package
from semel import AsyncDelivr, AsyncQuattrino


class Awaited:
    """An asyncio client whose methods are run to their end, on a loop in another thread."""

    def __init__(self, client, loop):
        self._client, self._loop = client, loop

    def __getattr__(self, name):
        method = getattr(self._client, name)
        assert inspect.iscoroutinefunction(method)
        return lambda *args, **kwargs: asyncio.run_coroutine_threadsafe(
            method(*args, **kwargs), self._loop
        ).result()

    def __enter__(self):
        self.__getattr__("__aenter__")()
        return self

    def __exit__(self, *error):
        self.__getattr__("__aexit__")(*error)


@pytest.fixture(params=["blocking", "asyncio"])
def style(request, semel, monkeypatch):
    """Has the classes to use. The `semel` fixture's own clients are in the same style."""
    if request.param == "blocking":
        yield SimpleNamespace(Quattrino=package.Quattrino, Delivr=package.Delivr, Http=httpx.Client)
        return
    loop, clients = asyncio.new_event_loop(), []
    thread = Thread(target=loop.run_forever)
    thread.start()

    def maker(kind):
        def make(*args, **kwargs):
            clients.append(Awaited(kind(*args, **kwargs), loop))
            return clients[-1]

        return make

    # Tests watch and skip waits by replacing time.sleep.
    def sleep(seconds):
        return asyncio.to_thread(time.sleep, seconds)

    monkeypatch.setattr(
        package._styles, "asyncio", SimpleNamespace(sleep=sleep, timeout=asyncio.timeout)
    )
    made = SimpleNamespace(
        Quattrino=maker(AsyncQuattrino), Delivr=maker(AsyncDelivr), Http=httpx.AsyncClient
    )
    semel.quattrino, semel.delivr = made.Quattrino(), made.Delivr()
    yield made
    for client in clients:
        client.aclose()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
