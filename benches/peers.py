"""What is measured of the peers: WireMock, Prism and PostgreSQL."""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import postgres
from load import (
    AUTHORIZE,
    CONNECTIONS,
    HERE,
    PURCHASE,
    Load,
    free_port,
    peak_mib,
    post,
    running,
)

MODULES = HERE / "node_modules"
WARM_UP_SECONDS = 30
START_LIMIT_SECONDS = 60


def first_answer(url: str) -> str:
    """Asks for a binding until a server that is starting gives one."""
    headers = {
        "Authorization": "Bearer semel_test_agent",
        "Content-Type": "application/json",
        "Idempotency-Key": "order-1001",
    }
    request = Request(url + AUTHORIZE, json.dumps(PURCHASE).encode(), headers)
    deadline = time.monotonic() + START_LIMIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), urlopen(request) as response:
            return str(response.read().decode())
        time.sleep(0.001)
    raise SystemExit(f"nothing answers at {url}")


def start_seconds(command: Sequence[object]) -> float:
    """From spawning a server to its first answer. `{port}` in the command is a free port."""

    def once() -> float:
        port, began = free_port(), time.perf_counter()
        with running(*(str(word).format(port=port) for word in command)):
            first_answer(f"http://127.0.0.1:{port}")
            return time.perf_counter() - began

    return statistics.median(once() for _ in range(5))


@contextmanager
def stub(command: Sequence[object], seconds: int) -> Iterator[Callable[[], tuple[Load, float]]]:
    """Starts and warms it. Gives a function for one spell of load and the peak memory so far."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running(*(str(word).format(port=port) for word in command)) as process:
        first_answer(url)
        post(url + AUTHORIZE, "key", seconds=WARM_UP_SECONDS)
        yield lambda: (post(url + AUTHORIZE, "key", seconds=seconds), peak_mib(process))


def wiremock(folder: Path, answer: str) -> list[object]:
    """The command for one static stub, with its request journal and its log off."""
    response = {"status": 200, "headers": {"Content-Type": "application/json"}, "body": answer}
    mapping = {"request": {"method": "POST", "url": AUTHORIZE}, "response": response}
    (folder / "mappings").mkdir()
    (folder / "mappings/authorize.json").write_text(json.dumps(mapping))
    [jar] = (MODULES / "wiremock/build").glob("*.jar")
    place = ["--bind-address=127.0.0.1", "--port={port}", f"--root-dir={folder}"]
    return ["java", "-jar", jar, *place, "--no-request-journal", "--disable-request-logging"]


def prism(folder: Path, answer: str) -> list[object]:
    """The command for a document with one route and a static example."""
    content = {"application/json": {"example": json.loads(answer)}}
    operation = {
        "requestBody": {"content": {"application/json": {}}},
        "responses": {"200": {"description": "", "content": content}},
    }
    paths = {AUTHORIZE: {"post": operation}}
    document = folder / "prism.json"
    about = {"openapi": "3.0.0", "info": {"title": "", "version": "1"}}
    document.write_text(json.dumps(about | {"paths": paths}))
    place = ["--host=127.0.0.1", "--port={port}", "--no-multiprocess"]
    return [MODULES / ".bin/prism", "mock", *place, "--verboseLevel=silent", document]


def pgbench(folder: Path, budgets: int, seconds: int) -> Load:
    """One spell on a new PostgreSQL server, with the default synchronous commit."""
    script = folder / "pgbench.sql"
    call = f"authorize(:budget, gen_random_uuid()::text, 1999, '{json.dumps(PURCHASE)}')"
    script.write_text(f"\\set budget random(1, {budgets})\nSELECT {call}")
    load = ["-n", "-M", "prepared", f"-c{CONNECTIONS}", f"-T{seconds}", "-f", str(script)]
    with postgres.server(folder) as url:
        postgres.psql(url, "-f", str(HERE / "postgres.sql"))
        command = [postgres.program("pgbench"), *load, url]
        os.sync()
        rate = re.findall(r"tps = ([\d.]+)", subprocess.check_output(command, text=True))[0]
    return Load(round(float(rate) * seconds), seconds)
