"""What a spending report of a million entries takes, and what it does to writes."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

from load import PURCHASE, ROUNDS, Load, median, peak_mib, post
from report import Report
from subject import Server, new_file, rows, semel

ENTRIES = 1_000_000
REPORT = "/api/v1/reports/spending?from=2000-01-01"


def download(server: Server, entries: int) -> None:
    headers = {"Authorization": f"Bearer {server.keys['owner']}"}
    with urlopen(Request(f"{server.url}{REPORT}&format=csv", None, headers)) as response:
        lines = sum(chunk.count(b"\n") for chunk in iter(lambda: response.read(1 << 20), b""))
    if lines != entries + 1:
        raise SystemExit(f"the report has {lines - 1} of {entries} entries")


def bind_during_download(server: Server, entries: int) -> Load:
    with ThreadPoolExecutor() as pool:
        downloading = pool.submit(download, server, entries)
        load = server.bind(seconds=2)
        if downloading.done():
            raise SystemExit("the report ended before the bindings did")
        downloading.result()
    return load


def measure(report: Report, folder: Path) -> None:
    with semel("serve", db := new_file(folder)) as server:
        terms = {name: term for name, term in PURCHASE.items() if name != "mode"}
        paid = 0
        while paid < ENTRIES:
            url = f"{server.url}/api/v1/agent/transactions"
            paid += post(url, server.keys["agent"], terms, seconds=2).requests
        # Writes are made in order, so this one ends after those that wrk did not wait for.
        server.call("owner", "/api/v1/agents", {"name": "Last"})
        entries = rows(db, "entries")

        started = time.monotonic()
        download(server, entries)
        downloaded = time.monotonic()
        server.call("owner", f"{REPORT}&group_by=merchant")
        summed = time.monotonic()
        rounds = [
            (server.bind(seconds=2), bind_during_download(server, entries)) for _ in range(ROUNDS)
        ]
        before, during = map(median, zip(*rounds, strict=True))
        peak = peak_mib(server.process)
    report.load("bindings with no report", before)
    report.load("bindings while a report streams", during, peak)
    report.figure("a report of 1,000,000 entries as CSV, s", downloaded - started)
    report.figure("its sums by merchant, s", summed - downloaded)
    report.figure("the slowest binding with no report, ms", before.max_ms)
    report.figure("the slowest binding while a report streams, ms", during.max_ms)
