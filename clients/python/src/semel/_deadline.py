"""One deadline for a whole exchange, without an event loop.

httpx times each read apart, so an answer that trickles in would never time out. The exchange runs
on a thread of its own instead, and the caller waits for that no longer than it may.
"""

from concurrent.futures import Future
from contextlib import closing
from contextvars import copy_context
from threading import Event, Thread

import httpx


def send_within(
    seconds: float, http: httpx.Client, request: httpx.Request
) -> tuple[httpx.Response, bytes]:
    """Gives the response and all of its body, or raises `TimeoutError` or an error of httpx."""
    result: Future[tuple[httpx.Response, bytes]] = Future()
    abandoned = Event()

    def exchange() -> None:
        try:
            content = bytearray()
            with closing(http.send(request, stream=True)) as response:
                for chunk in response.iter_bytes():
                    if abandoned.is_set():
                        return
                    content += chunk
            result.set_result((response, bytes(content)))
        except BaseException as error:
            result.set_exception(error)

    # The caller's context goes along, for hooks and tracers that read it.
    Thread(target=copy_context().run, args=[exchange], daemon=True).start()
    try:
        return result.result(seconds)
    finally:
        abandoned.set()
