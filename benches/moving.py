"""What moving and erasing an organization takes, and what it does to the others' writes."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from load import AUTHORIZE, PURCHASE, peak_mib, post
from report import Report
from sharing import repeating
from subject import SEMEL, Server, new_file, rows, semel

PURCHASES = 100_000
PERSONAL = "A gift for zqxjk"


def command(*arguments: str | Path) -> float:
    """Runs one of semel's, and gives its peak MiB."""
    process = subprocess.Popen(
        [SEMEL, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    # The peak that the system reports for a child that has ended includes this program's own.
    peak = 0.0
    while process.poll() is None:
        # A process that has just ended has no memory to report.
        with suppress(IndexError):
            peak = peak_mib(process)
        time.sleep(0.01)
    if process.returncode != 0:
        raise SystemExit(f"semel {arguments[0]} failed")
    return peak


def measure(report: Report, folder: Path) -> None:
    def timed(what: str, other: Server, act: Callable[[], object]) -> None:
        # The disk may still be busy with the step before.
        os.sync()
        time.sleep(5)
        with repeating(other.buy) as waits:
            began = time.monotonic()
            act()
            report.figure(f"{what}, s", time.monotonic() - began)
        report.figure("another organization's longest wait meanwhile, ms", max(waits))

    here, there, export = new_file(folder), new_file(folder), folder / "team.semel"
    with semel("serve", here) as old, semel("serve", there) as new:
        other, terms = old.another(), {**PURCHASE, "purpose": PERSONAL}
        first = old.call("agent", AUTHORIZE, terms, key="order-1001")
        executed = {name: term for name, term in terms.items() if name != "mode"}
        # The other organization's rows lie among these, as on a server that has run for years.
        with repeating(other.buy):
            while rows(here, "entries") < PURCHASES:
                post(f"{old.url}/api/v1/agent/transactions", old.keys["agent"], executed, seconds=1)
        organization = old.call("owner", "/api/v1/organization")["organization_id"]
        path = f"/admin/organizations/{organization}"
        old.call("admin", f"{path}/suspend", {})
        report.figure("paid purchases", rows(here, "entries"))

        peaks: list[float] = []
        timed("a quiet spell", other, lambda: time.sleep(10))
        timed(
            "exporting",
            other,
            lambda: peaks.append(command("export", "--db", here, organization, export)),
        )
        report.figure("the export, MB", export.stat().st_size / 1e6)
        timed("importing", new, lambda: peaks.append(command("import", "--db", there, export)))
        timed("erasing", other, lambda: erase(old, path))
        report.figure("either command's peak MiB", max(peaks))
        report.figure("either server's peak MiB", max(peak_mib(old.process), peak_mib(new.process)))

        new.call("admin", f"{path}/resume", {})
        replay = replace(new, keys=old.keys).call("agent", AUTHORIZE, terms, key="order-1001")
        if replay["authorization_id"] != first["authorization_id"]:
            raise SystemExit("a key did not replay at the new server")
        if any(PERSONAL.encode() in file.read_bytes() for file in here.parent.iterdir()):
            raise SystemExit("erased text is still on the disk")
        for db in here, there:
            command("verify", "--db", db)


def erase(server: Server, path: str) -> None:
    while not server.call("admin", path, method="DELETE")["finished"]:
        pass
