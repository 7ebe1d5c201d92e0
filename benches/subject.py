"""What is measured of semel."""

import json
import sqlite3
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from urllib.request import Request, urlopen

from load import (
    AUTHORIZE,
    HERE,
    PURCHASE,
    ROUNDS,
    Load,
    get,
    median,
    peak_mib,
    post,
    processor_seconds,
    running,
)

SEMEL = str(HERE.parent / "target/release/semel")
PAIRS = 60
ORDERS = "/v1/merchant/orders"
# A limit that is checked and kept up on every request, and never reached.
POLICY = {"limits": [{"period": "day", "amount_minor": 10**15}]}


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    url: str
    keys: dict[str, str]

    def call(self, role: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.keys[role]}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(self.url + path, data, headers)) as response:
            return json.load(response)

    def bound(self) -> int:
        """How many of the first agent's purchases hold money."""
        reserved = self.call("agent", "/api/v1/usage")["reserved_minor"]
        return int(reserved // PURCHASE["amount_minor"])

    def bind(self, seconds: int | None = None) -> Load:
        before, length = self.bound(), {"seconds": seconds} if seconds else {}
        load = post(self.url + AUTHORIZE, self.keys["agent"], **length)
        if self.bound() - before < load.requests:
            raise SystemExit("some requests were answered and bound nothing")
        return load

    def fill(self, authorizations: int) -> None:
        while self.bound() < authorizations:
            self.bind(seconds=1)


@contextmanager
def semel(verb: str, db: Path | None, *flags: str, binary: str = SEMEL) -> Iterator[Server]:
    """A server with a new organization that has no rate limit."""
    file = ["--db", str(db)] if db else []
    made = json.loads(subprocess.check_output([binary, "init", *file])) if verb == "serve" else {}
    listen = ["--listen", "127.0.0.1:0", "--json", "--quiet"]
    with running(binary, verb, *file, *listen, *flags) as process:
        assert process.stdout is not None
        ready = made | json.loads(process.stdout.readline())
        server = Server(process, ready["url"], ready["keys"])
        settings = {"policy": POLICY, "rate_limit_per_minute": None}
        server.keys |= server.call("admin", "/admin/organizations", settings)["keys"]
        yield server


def new_file(folder: Path) -> Path:
    return Path(mkdtemp(dir=folder)) / "semel.db"


@dataclass
class Empty:
    livez: Load
    bindings: Load
    replays: Load
    unbatched: Load
    peak_mib: float


def empty(folder: Path) -> Empty:
    """Each round has new files, and measures all four, so that a slow spell hits them alike."""
    rounds, peak = [], 0.0
    for _ in range(ROUNDS):
        with semel("serve", new_file(folder)) as server:
            livez, bindings = get(server.url + "/livez"), server.bind()
            # The first spell stores the keys that the second replays.
            again = [
                post(server.url + AUTHORIZE, server.keys["agent"], keys=5000, seconds=seconds)
                for seconds in (2, 5)
            ]
            peak = max(peak, peak_mib(server.process))
        with semel("serve", new_file(folder), "--max-batch", "1") as server:
            rounds.append((livez, bindings, again[1], server.bind()))
    livez, bindings, replays, unbatched = map(median, zip(*rounds, strict=True))
    return Empty(livez, bindings, replays, unbatched, peak)


def against(folder: Path, other: str) -> tuple[float, float]:
    """A binding's processor time, and the rate of bindings, each as a multiple of another build's.

    The two builds run by turns, and take turns to go first, since the machine's speed drifts.
    """

    def spell(binary: str) -> tuple[float, float]:
        with semel("serve", new_file(folder), binary=binary) as server:
            load = server.bind(seconds=3)
            return processor_seconds(server.process) / load.requests, load.rate

    ratios = []
    for pair in range(PAIRS):
        spells = {binary: spell(binary) for binary in (SEMEL, other)[:: 1 if pair % 2 else -1]}
        ratios.append([a / b for a, b in zip(spells[SEMEL], spells[other], strict=True)])
    cost, rate = map(statistics.median, zip(*ratios, strict=True))
    return cost, rate


@dataclass
class Grown:
    at_100k: Load
    newcomer: Load
    at_1m: Load
    peak_mib: float
    bytes_each: float


def grown(folder: Path) -> Grown:
    db = new_file(folder)
    with semel("serve", db) as server:
        server.fill(100_000)
        rounds = []
        for _ in range(ROUNDS):
            hired = server.call("owner", "/api/v1/agents", {"name": "New", "policy": POLICY})
            newcomer = post(server.url + AUTHORIZE, hired["api_key"], seconds=1)
            rounds.append((server.bind(seconds=1), newcomer))
        at_100k, newcomer = map(median, zip(*rounds, strict=True))
        server.fill(1_000_000)
        at_1m, peak = median(server.bind() for _ in range(ROUNDS)), peak_mib(server.process)
    return Grown(at_100k, newcomer, at_1m, peak, db.stat().st_size / rows(db, "authorizations"))


def sandbox() -> tuple[Load, float]:
    def one_round() -> tuple[Load, float]:
        with semel("sandbox", None) as server:
            return server.bind(), peak_mib(server.process)

    loads, peaks = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    return median(loads), max(peaks)


@dataclass
class Wave:
    before: Load
    during: Load
    #: Rows that the sweep dealt with while `during` was measured.
    swept: int


def waves(folder: Path) -> tuple[Wave, Wave]:
    """Bindings on the same budget while a million reservations, then a million keys, run out."""

    def wave(server: Server, db: Path, seconds: int, due: str) -> Wave:
        before, waiting = server.bind(), rows(db, due)
        server.call("owner", "/_sandbox/clock", {"advance_seconds": seconds})
        during = server.bind()
        added = during.requests if due.startswith("authorizations") else 0
        return Wave(before, during, waiting + added - rows(db, due))

    with semel("sandbox", db := new_file(folder)) as server:
        server.fill(1_000_000)
        expiries = wave(server, db, 900, "authorizations WHERE status = 'active'")
    with semel("sandbox", db := new_file(folder)) as server:
        placed = 0
        while placed < 1_000_000:
            placed += post(server.url + ORDERS, server.keys["merchant"], {"dropoff": {}}).requests
        return expiries, wave(server, db, 86_400, "idempotency_keys WHERE dialect = 'd'")


def rows(db: Path, source: str) -> int:
    with closing(sqlite3.connect(db)) as connection:
        return int(connection.execute(f"SELECT count(*) FROM {source}").fetchone()[0])
