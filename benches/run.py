"""Builds semel and measures it on loopback. docs/performance.md has the method.

python3 benches/run.py            semel beside its peers, up to a million rows
python3 benches/run.py --quick    only an empty `semel serve`
python3 benches/run.py --check    only `semel check` and its proxy
python3 benches/run.py --report   only a spending report of a million entries
python3 benches/run.py --against BINARY    only bindings, beside those of another build
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import checking
import peers
import spending
import subject
from load import HERE
from report import Report

T = TypeVar("T")


def step(name: str, measure: Callable[[], T]) -> T:
    print(f"measuring {name}", file=sys.stderr)
    return measure()


def core(report: Report, folder: Path) -> subject.Empty:
    empty = step("an empty semel serve", lambda: subject.empty(folder))
    livez, bindings = empty.livez.rate, empty.bindings.rate
    report.load("`/livez`", empty.livez, charted=False)
    report.load("`semel serve`, replays", empty.replays)
    report.load("`semel serve`, bindings", empty.bindings, empty.peak_mib)
    report.load("`semel serve --max-batch 1`, bindings", empty.unbatched, charted=False)
    report.at_least("bindings against `/livez`", bindings / livez, 0.2)
    report.at_least("replays against `/livez`", empty.replays.rate / livez, 0.45)
    report.at_least("bindings against batches of one", bindings / empty.unbatched.rate, 4)
    report.at_most("memory when empty, MiB", empty.peak_mib, 32)
    return empty


def beside_peers(report: Report, folder: Path, empty: subject.Empty) -> None:
    postgres = step("PostgreSQL", lambda: peers.postgres(folder))
    sandbox, sandbox_mib = step("semel sandbox", subject.sandbox)
    start = peers.start_seconds([subject.SEMEL, "sandbox", "-q", "--listen=127.0.0.1:{port}"])
    with subject.semel("sandbox", None) as server:
        answer = peers.first_answer(server.url)
    wiremock = step("WireMock", lambda: peers.wiremock(folder, answer))
    prism = step("Prism", lambda: peers.prism(folder, answer))
    report.load("`semel sandbox`, bindings", sandbox, sandbox_mib, start)
    for name, stub in ("WireMock, static stub", wiremock), ("Prism, static example", prism):
        report.load(name, stub.load, stub.peak_mib, stub.start_seconds)
    report.rate("PostgreSQL, the same transaction", postgres)
    report.at_least("bindings against PostgreSQL", empty.bindings.rate / postgres, 10)
    report.at_least("sandbox against WireMock: rate", sandbox.rate / wiremock.load.rate, 1)
    report.at_most("sandbox against WireMock: memory", sandbox_mib / wiremock.peak_mib, 0.2)
    report.at_most("sandbox against WireMock: start", start / wiremock.start_seconds, 0.05)


def at_scale(report: Report, folder: Path, empty: subject.Empty) -> None:
    grown = step("semel serve up to a million rows", lambda: subject.grown(folder))
    at_1m, veteran = grown.at_1m, grown.at_100k
    report.load("`semel serve`, bindings at 100,000", veteran, charted=False)
    report.load("`semel serve`, bindings at 1,000,000", at_1m, grown.peak_mib)
    report.at_least("rate at 1,000,000 against empty", at_1m.rate / empty.bindings.rate, 0.6)
    report.at_most("p99 against p50 at 1,000,000", at_1m.p99_ms / at_1m.p50_ms, 5)
    report.at_most("memory at 1,000,000, MiB", grown.peak_mib, 32)
    report.at_most("disk for an authorization, its key and event, KB", grown.bytes_each / 1000, 1.5)
    newcomer = grown.newcomer.rate
    report.figure("an agent with 100,000 purchases against a new one", veteran.rate / newcomer)

    waves = step("waves of expiry", lambda: subject.waves(folder))
    for name, wave in zip(("reservations expire", "Delivr keys age out"), waves, strict=True):
        report.load(f"bindings while 1,000,000 {name}", wave.during, charted=False)
        report.figure(
            f"rate while {name}, against just before", wave.during.rate / wave.before.rate
        )
        report.figure(f"rows swept a second while {name}", wave.swept / wave.during.seconds)


def check(report: Report, folder: Path) -> None:
    whole, own = step("semel check", lambda: checking.check_seconds(folder, checking.RIGHT))
    side_by_side, _ = checking.check_seconds(folder, checking.RIGHT, "--jobs=10")
    report.at_most("`semel check` beyond a one-write program's own time, s", whole - own, 1)
    report.figure("`semel check` of that program, s", whole)
    report.figure("the same with `--jobs 10`, s", side_by_side)
    report.at_most("the same with `--thorough --jobs 10`, s", checking.thorough_seconds(), 15)
    whole, own = checking.check_seconds(folder, checking.CHECKOUT, "--upstream=PAYMENTS_URL=stub")
    report.at_most(
        "`semel check --upstream` beyond a one-write program's own time, s", whole - own, 1
    )
    added = step("the proxy", checking.proxy_added_ms)
    report.at_most("added by the proxy to the median write, ms", added, 1)


def month_end(report: Report, folder: Path) -> None:
    month = step("a spending report", lambda: spending.month(folder))
    report.load("bindings with no report", month.before, charted=False)
    report.load("bindings while a report streams", month.during, charted=False)
    report.figure("a report of 1,000,000 entries as CSV, s", month.csv_seconds)
    report.figure("its sums by merchant, s", month.sums_seconds)
    report.figure("the slowest binding with no report, ms", month.before.max_ms)
    report.figure("the slowest binding while a report streams, ms", month.during.max_ms)
    report.at_most("memory, through all of this, MiB", month.peak_mib, 64)


def beside_build(report: Report, folder: Path, binary: Path) -> None:
    cost, rate = step(str(binary), lambda: subject.against(folder, str(binary.resolve())))
    report.figure("processor time for a binding, % of the other build's", cost * 100)
    report.figure("rate of bindings, % of the other build's", rate * 100)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures semel on loopback.")
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--quick", action="store_true", help="only an empty semel serve")
    part.add_argument("--check", action="store_true", help="only semel check and its proxy")
    part.add_argument("--report", action="store_true", help="only a large spending report")
    part.add_argument("--against", type=Path, metavar="BINARY", help="only beside another build")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the rates as SVG")
    options = parser.parse_args()
    is_whole = not (options.quick or options.check or options.report or options.against)
    if options.chart and not (is_whole or options.quick):
        parser.error("that part measures no rate to draw")
    needed = ["wrk", "java", "npm", "pg_config"] if is_whole else [] if options.check else ["wrk"]
    if missing := [tool for tool in needed if not shutil.which(tool)]:
        raise SystemExit(f"not on PATH: {', '.join(missing)}; see docs/performance.md")
    subprocess.check_call(["cargo", "build", "--release", "--locked"], cwd=HERE.parent)
    if is_whole:
        subprocess.check_call(["npm", "ci", "--silent", "--ignore-scripts"], cwd=HERE)

    report = Report()
    # Not /tmp, which is often memory, where a sync costs nothing.
    with TemporaryDirectory(prefix="semel-bench-", dir="/var/tmp") as name:
        folder = Path(name)
        if is_whole or options.quick:
            empty = core(report, folder)
        if is_whole:
            beside_peers(report, folder, empty)
            at_scale(report, folder, empty)
        if is_whole or options.check:
            check(report, folder)
        if is_whole or options.report:
            month_end(report, folder)
        if options.against:
            beside_build(report, folder, options.against)
    print(report.tables())
    if options.chart:
        options.chart.write_text(report.chart())


if __name__ == "__main__":
    main()
