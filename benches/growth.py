"""What becomes of semel's rate as its file grows, and while authorizations expire."""

import json
import time
from pathlib import Path

from load import AUTHORIZE, PURCHASE, ROUNDS, get, median, peak_mib
from report import Report
from subject import Server, new_file, rows, semel

MINUTES = 10
TTL_SECONDS = 5


def against_empty(report: Report, folder: Path, server: Server, size: int) -> None:
    server.fill(size)
    rounds = []
    for _ in range(2 * ROUNDS + 1):
        with semel("serve", new_file(folder)) as empty:
            # No purchase expires before the run ends.
            terms = PURCHASE | {"ttl_seconds": 86_400}
            rounds.append((empty.bind(3, terms), server.bind(3, terms)))
    name = f"`semel serve`, bindings at {size:,}"
    report.load(name, median(full for _, full in rounds), peak_mib(server.process))
    ratios = [full.rate / empty.rate for empty, full in rounds]
    report.median(f"rate at {size:,} against empty", ratios)


def at_scale(report: Report, folder: Path) -> None:
    with semel("serve", db := new_file(folder)) as server:
        against_empty(report, folder, server, 1_000_000)
        against_empty(report, folder, server, 10_000_000)
        each = db.stat().st_size / server.bound()
    report.figure("disk for an authorization, its key and its event, KB", each / 1000)


def steadily(report: Report, folder: Path) -> None:
    """Half of the purchases get an outcome, and the other half expire."""
    with semel("serve", db := new_file(folder)) as server:
        arguments = [server.keys["agent"], json.dumps(PURCHASE | {"ttl_seconds": TTL_SECONDS})]
        minutes, backlogs, tails, logs = [], [], [], []
        for _ in range(MINUTES):
            minutes.append(get(server.url + AUTHORIZE, 60, arguments, script="lifecycle.lua"))
            lapsed = f"status = 'active' AND expires_at <= {time.time() * 1000:.0f}"
            indexes = [
                "indexed_authorizations INDEXED BY authorizations_open",
                "tail_authorizations",
            ]
            backlogs.append(sum(rows(db, f"{index} WHERE {lapsed}") for index in indexes))
            tails.append(rows(db, "tail_events"))
            logs.append(Path(f"{db}-wal").stat().st_size / 1e6)
        peak = peak_mib(server.process)
    report.load("bindings and outcomes beside expiries, first minute", minutes[0])
    report.load("the same, tenth minute", minutes[-1], peak)
    report.figure("rate in the tenth minute against the first", minutes[-1].rate / minutes[0].rate)
    report.median("expiries not yet written down, after each minute", backlogs)
    report.median("events not yet indexed, after each minute", tails)
    report.median("the `-wal` file after each minute, MB", logs)


def wave(report: Report, folder: Path) -> None:
    with semel("sandbox", db := new_file(folder)) as server:
        server.fill(1_000_000, ttl_seconds=900)
        before = server.bind()
        server.call("owner", "/_sandbox/clock", {"advance_seconds": 900})
        expired = "authorizations WHERE status = 'expired'"
        swept_before, began = rows(db, expired), time.monotonic()
        during = server.bind()
        swept = (rows(db, expired) - swept_before) / (time.monotonic() - began)
    report.figure("rate while 1,000,000 expire, against just before", during.rate / before.rate)
    report.figure("expiries written down a second meanwhile", swept)


def with_expiry(report: Report, folder: Path) -> None:
    steadily(report, folder)
    wave(report, folder)
