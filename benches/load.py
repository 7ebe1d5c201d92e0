"""One spell of load from wrk, and the processes that take it."""

import json
import random
import re
import socket
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CONNECTIONS = 64
SECONDS = 5
ROUNDS = 3
AUTHORIZE = "/api/v1/authorize"
PURCHASE: dict[str, Any] = {
    "mode": "binding",
    "amount_minor": 1999,
    "merchant": "Amazon",
    "purpose": "USB-C cable",
}


@dataclass(frozen=True)
class Load:
    requests: int
    seconds: float
    p50_ms: float | None = None
    p99_ms: float | None = None
    max_ms: float | None = None
    #: What the server wrote for each request, to its log and its database.
    written_kb: float | None = None

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def median(loads: Iterable[Load]) -> Load:
    by_rate = sorted(loads, key=lambda load: load.rate)
    return by_rate[len(by_rate) // 2]


def get(
    url: str,
    seconds: int = SECONDS,
    arguments: Sequence[str] = (),
    script: str = "post.lua",
    connections: int = CONNECTIONS,
) -> Load:
    """Any error ends the benchmark: a refusal is quick, and must not count as work."""
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s"]
    command = ["wrk", *options, "-s", str(HERE / script), url, *arguments]
    figures = json.loads(subprocess.check_output(command).splitlines()[-1])
    if errors := figures.pop("errors"):
        raise SystemExit(f"{errors} requests to {url} failed")
    return Load(**figures)


def post(
    url: str,
    api_key: str,
    body: object = PURCHASE,
    *,
    seconds: int = SECONDS,
    keys: int = 0,
    connections: int = CONNECTIONS,
) -> Load:
    """Every request has a new random key, unless `keys` fixes how many there are to go round."""
    seed = keys or random.getrandbits(48)
    arguments = [api_key, json.dumps(body), str(keys), str(seed)]
    return get(url, seconds, arguments, connections=connections)


@contextmanager
def running(*command: object, user: str | None = None) -> Iterator[subprocess.Popen[bytes]]:
    """Its output is dropped, but for semel's one line of JSON."""
    words = [str(word) for word in command]
    stdout = subprocess.PIPE if "--json" in words else subprocess.DEVNULL
    with subprocess.Popen(words, stdout=stdout, user=user, cwd="/") as process:
        try:
            yield process
        finally:
            process.terminate()


def peak_mib(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def with_writes(process: subprocess.Popen[bytes], run: Callable[[], Load]) -> Load:
    """Runs a load, and notes how much the process wrote meanwhile."""

    def written_bytes() -> int:
        return int(re.findall(r"wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[0])

    before = written_bytes()
    load = run()
    return replace(load, written_kb=(written_bytes() - before) / load.requests / 1000)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
