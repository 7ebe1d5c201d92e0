"""The rates of an empty semel, beside another build of it and beside its peers."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import peers
from load import AUTHORIZE, Load, get, median, peak_mib, post
from report import Report
from subject import SEMEL, Server, new_file, semel

ROUNDS = 7
SECONDS = 3
LONG_ROUNDS = 3
LONG_SECONDS = 30

BINDINGS = "`semel serve`, bindings"
REPLAYS = "`semel serve`, replays"
SPREAD = "`semel serve`, bindings on 1,000 budgets"
ALONE = "`semel serve`, one client's bindings"
SANDBOX = "`semel sandbox`, bindings"
WIREMOCK = "WireMock, static stub"
PRISM = "Prism, static example"
POSTGRES = "PostgreSQL, one budget"
POSTGRES_SPREAD = "PostgreSQL, 1,000 budgets"
OTHER_BINDINGS = "the other build, bindings"
OTHER_REPLAYS = "the other build, replays"
OTHER_SPREAD = "the other build, bindings on 1,000 budgets"
OTHER_ALONE = "the other build, one client's bindings"

RATIOS = [
    ("bindings against the other build", BINDINGS, OTHER_BINDINGS),
    ("replays against the other build", REPLAYS, OTHER_REPLAYS),
    ("bindings on 1,000 budgets against the other build", SPREAD, OTHER_SPREAD),
    ("bindings against PostgreSQL, on one budget", BINDINGS, POSTGRES),
    ("bindings against PostgreSQL, on 1,000 budgets", SPREAD, POSTGRES_SPREAD),
    ("bindings against WireMock's stub", BINDINGS, WIREMOCK),
    ("the sandbox's bindings against WireMock's stub", SANDBOX, WIREMOCK),
]

#: One spell of load, and the peak memory of the server that took it.
Spell = Callable[[], tuple[Load, float | None]]


def bind(server: Server) -> Load:
    return server.bind(SECONDS)


def replay(server: Server) -> Load:
    # The first spell stores the keys that the second replays.
    post(server.url + AUTHORIZE, server.keys["agent"], keys=5000, seconds=2)
    return post(server.url + AUTHORIZE, server.keys["agent"], keys=5000, seconds=SECONDS)


def bind_on_many_budgets(server: Server, seconds: int = SECONDS) -> Load:
    organizations = [server.another() for _ in range(100)]
    agents = [organization.hire().keys["agent"] for organization in organizations * 10]
    return server.load(",".join(agents), seconds=seconds)


def bind_alone(server: Server) -> Load:
    return server.load(server.keys["agent"], seconds=SECONDS, connections=1)


def own_spells(folder: Path, other: str | None) -> dict[str, Spell]:
    def spell(load: Callable[[Server], Load], verb: str = "serve", binary: str = SEMEL) -> Spell:
        def run() -> tuple[Load, float]:
            with semel(verb, new_file(folder) if verb == "serve" else None, binary) as server:
                return load(server), peak_mib(server.process)

        return run

    spells = {"`/livez`": spell(lambda server: get(server.url + "/livez", SECONDS))}
    for name, other_name, load in [
        (ALONE, OTHER_ALONE, bind_alone),
        (REPLAYS, OTHER_REPLAYS, replay),
        (BINDINGS, OTHER_BINDINGS, bind),
        (SPREAD, OTHER_SPREAD, bind_on_many_budgets),
    ]:
        spells |= {other_name: spell(load, binary=other)} if other else {}
        spells[name] = spell(load)
    return spells | {SANDBOX: spell(bind, "sandbox")}


def sustained(report: Report, folder: Path) -> None:
    """In a short spell, each budget has so few rows that several still share a page."""
    rounds, peaks = [], []
    for _ in range(LONG_ROUNDS):
        with semel("serve", new_file(folder)) as server:
            own = bind_on_many_budgets(server, LONG_SECONDS)
            peaks.append(peak_mib(server.process))
        rounds.append((own, peers.pgbench(folder, 1000, LONG_SECONDS)))
    length = f"for {LONG_SECONDS} seconds"
    report.load(f"{SPREAD}, {length}", median(own for own, _ in rounds), max(peaks))
    report.load(f"{POSTGRES_SPREAD}, {length}", median(peer for _, peer in rounds))
    ratios = [own.rate / peer.rate for own, peer in rounds]
    report.median(f"bindings against PostgreSQL, on 1,000 budgets, {length}", ratios)


def measure(report: Report, folder: Path, other: str | None, with_peers: bool) -> None:
    """Each round has one spell of every load, since the machine's speed drifts."""
    spells = own_spells(folder, other)
    starts = {SANDBOX: peers.start_seconds([SEMEL, "sandbox", "-q", "--listen=127.0.0.1:{port}"])}
    with ExitStack() as running:
        if with_peers:
            with semel("sandbox", None) as server:
                answer = peers.first_answer(server.url)
            stubs = {WIREMOCK: peers.wiremock(folder, answer), PRISM: peers.prism(folder, answer)}
            for name, command in stubs.items():
                starts[name] = peers.start_seconds(command)
                spells[name] = running.enter_context(peers.stub(command, SECONDS))
            spells[POSTGRES] = lambda: (peers.pgbench(folder, 1, SECONDS), None)
            spells[POSTGRES_SPREAD] = lambda: (peers.pgbench(folder, 1000, SECONDS), None)
        rounds = [
            {name: spells[name]() for name in list(spells)[:: -1 if turn % 2 else 1]}
            for turn in range(ROUNDS)
        ]
    for name in spells:
        loads, peaks = zip(*(measured[name] for measured in rounds), strict=True)
        is_charted = name not in ("`/livez`", ALONE) and not name.startswith("the other")
        peak = max(filter(None, peaks), default=None)
        report.load(name, median(loads), peak, starts.get(name), charted=is_charted)
    for name, own, peer in RATIOS:
        if peer in spells:
            ratios = [measured[own][0].rate / measured[peer][0].rate for measured in rounds]
            report.median(name, ratios)
    if other:
        waits = [[one[name][0].p50_ms or 0 for name in (ALONE, OTHER_ALONE)] for one in rounds]
        name = "one client's median wait against the other build"
        report.median(name, [own / others for own, others in waits])
    if with_peers:
        sustained(report, folder)
