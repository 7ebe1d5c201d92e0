"""A cluster on one machine: its rate, its log, its failovers, and a new node's start."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.request import urlopen

import postgres
from load import AUTHORIZE, CONNECTIONS, HERE, PURCHASE, Load, median, peak_mib, running
from report import Report
from speed import ROUNDS, bind, bind_alone, bind_on_many_budgets
from subject import SEMEL, Server, new_file, semel

FAILOVERS = 5
AUTHORIZATIONS = 1_000_000
WAIT_LIMIT_SECONDS = 600


def wait_for(act: Callable[[], object]) -> None:
    """Tries it again and again, until it meets no refusal."""
    deadline = time.monotonic() + WAIT_LIMIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            act()
            return
        time.sleep(0.01)
    raise SystemExit("the cluster did not become ready")


@dataclass
class Cluster:
    folder: Path
    url: str
    keys: dict[str, str]
    nodes: ExitStack

    def join(self) -> Server:
        """A new node, once it is ready. The first one leads."""
        flags = ["--cluster", self.url, "--listen=127.0.0.1:0", "--json", "--quiet"]
        serve = running(SEMEL, "serve", "--db", new_file(self.folder), *flags)
        process = self.nodes.enter_context(serve)
        assert process.stdout is not None
        node = Server(process, json.loads(process.stdout.readline())["url"], self.keys)
        wait_for(lambda: urlopen(node.url + "/readyz").close())
        return node

    def number(self, sql: str) -> int:
        return int(postgres.psql(self.url, "-c", sql))


@contextmanager
def cluster(folder: Path) -> Iterator[Cluster]:
    with postgres.server(folder) as url, ExitStack() as nodes:
        file = ["--db", str(new_file(folder))]
        keys = json.loads(subprocess.check_output([SEMEL, "init", *file]))["keys"]
        subprocess.check_output([SEMEL, "cluster", "init", *file, "--cluster", url])
        os.sync()
        yield Cluster(folder, url, keys, nodes)


def rates(report: Report, folder: Path, name: str, load: Callable[[Server], Load]) -> None:
    def plain() -> Load:
        with semel("serve", new_file(folder)) as server:
            return load(server)

    def of_nodes(count: int, called: int) -> Load:
        with cluster(folder) as nodes:
            return load([nodes.join() for _ in range(count)][called].another())

    spells: dict[str, Callable[[], Load]] = {
        "a plain `serve`": plain,
        "one leader": lambda: of_nodes(1, 0),
    }
    if load is bind:
        spells["a leader with a follower"] = lambda: of_nodes(2, 0)
        spells["through the follower"] = lambda: of_nodes(2, 1)
    rounds = [
        {kind: spells[kind]() for kind in list(spells)[:: -1 if turn % 2 else 1]}
        for turn in range(ROUNDS)
    ]
    for kind in spells:
        report.load(f"{name}, {kind}", median(measured[kind] for measured in rounds))
    ratios = [one["one leader"].rate / one["a plain `serve`"].rate for one in rounds]
    report.median(f"{name}, one leader against a plain `serve`", ratios)


def failover(folder: Path, ending: signal.Signals) -> float:
    """From a signal to a leader under full load, to the first binding that its follower answers."""
    with cluster(folder) as nodes:
        leader = nodes.join().another()
        follower = replace(nodes.join(), keys=leader.keys)
        arguments = [leader.keys["agent"], json.dumps(PURCHASE), "0", "1"]
        wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d60s", "-s", HERE / "post.lua"]
        with running(*wrk, leader.url + AUTHORIZE, *arguments):
            time.sleep(3)
            began = time.monotonic()
            leader.process.send_signal(ending)
            # Until it has ended, the old leader might be the one that answers.
            leader.process.wait()
        wait_for(follower.buy)
        return time.monotonic() - began


def fill(report: Report, name: str, server: Server) -> float:
    """Gives the rate."""
    spells: list[Load] = []
    while sum(spell.requests for spell in spells) < AUTHORIZATIONS:
        spells.append(server.bind(terms=PURCHASE | {"ttl_seconds": 86_400}))
    rate = sum(spell.requests for spell in spells) / sum(spell.seconds for spell in spells)
    report.figure(f"a million bindings, {name}, a second", rate)
    report.figure("the slowest of them, ms", max(spell.max_ms or 0 for spell in spells))
    report.figure("its peak, MiB", peak_mib(server.process))
    return rate


def growth(report: Report, folder: Path) -> None:
    with semel("serve", new_file(folder)) as server:
        plain_rate = fill(report, "a plain `serve`", server)
    with cluster(folder) as nodes:
        leader = nodes.join().another()
        wal = "SELECT pg_current_wal_lsn() - '0/0'"
        wal_before = nodes.number(wal)
        rate = fill(report, "one leader that makes the snapshots too", leader)
        report.figure("that against a plain `serve`", rate / plain_rate)
        bound = leader.bound()
        written = nodes.number("SELECT written FROM semel.head")
        report.figure("log for each binding, bytes", written / bound)
        report.figure("bindings in an entry", bound / nodes.number("SELECT entry FROM semel.head"))
        wal_bytes = nodes.number(wal) - wal_before
        report.figure("PostgreSQL's own log for each, with the snapshots, bytes", wal_bytes / bound)

        def join(name: str) -> None:
            # A snapshot that is under way would take the place of the one that is being fetched.
            while list(folder.glob("*/.semel-draft-*")):
                time.sleep(1)
            os.sync()
            tail = nodes.number("SELECT head.written - s.written FROM semel.head, semel.snapshot s")
            began = time.monotonic()
            node = nodes.join()
            report.figure(f"a new node, {name}, s", time.monotonic() - began)
            report.figure("the log that it repeated, MB", tail / 1e6)
            report.figure("its peak, MiB", peak_mib(node.process))
            node.process.terminate()
            node.process.wait()

        join("from the snapshot and the log as they are")
        # An erasure has a snapshot made.
        path = f"/api/v1/authorizations/{leader.buy()['authorization_id']}"
        leader.call("agent", f"{path}/cancel", {})
        leader.call("owner", f"{path}/redact", {})
        while nodes.number("SELECT erasures FROM semel.snapshot") == 0:
            time.sleep(1)
        report.figure("the snapshot, MB", nodes.number("SELECT bytes FROM semel.snapshot") / 1e6)
        join("from a new snapshot")


def measure(report: Report, folder: Path) -> None:
    rates(report, folder, "one budget", bind)
    rates(report, folder, "1,000 budgets", bind_on_many_budgets)
    rates(report, folder, "one client", bind_alone)
    for ending in (signal.SIGKILL, signal.SIGTERM):
        times = [failover(folder, ending) for _ in range(FAILOVERS)]
        report.median(f"from {ending.name} to the next binding, s", times)
    growth(report, folder)
