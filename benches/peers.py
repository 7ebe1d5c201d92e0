"""What is measured of the peers: WireMock, Prism and PostgreSQL."""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from urllib.request import Request, urlopen

from load import (
    AUTHORIZE,
    CONNECTIONS,
    HERE,
    PURCHASE,
    ROUNDS,
    SECONDS,
    Load,
    free_port,
    median,
    peak_mib,
    post,
    running,
)

MODULES = HERE / "node_modules"
WARM_UP_SECONDS = 30
START_LIMIT_SECONDS = 60


@dataclass
class Stub:
    load: Load
    peak_mib: float
    start_seconds: float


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


def stub(command: Sequence[object]) -> Stub:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running(*(str(word).format(port=port) for word in command)) as process:
        first_answer(url)
        post(url + AUTHORIZE, "key", seconds=WARM_UP_SECONDS)
        load, peak = median(post(url + AUTHORIZE, "key") for _ in range(ROUNDS)), peak_mib(process)
    return Stub(load, peak, start_seconds(command))


def wiremock(folder: Path, answer: str) -> Stub:
    """One static stub, with its request journal and its log off."""
    response = {"status": 200, "headers": {"Content-Type": "application/json"}, "body": answer}
    mapping = {"request": {"method": "POST", "url": AUTHORIZE}, "response": response}
    (folder / "mappings").mkdir()
    (folder / "mappings/authorize.json").write_text(json.dumps(mapping))
    [jar] = (MODULES / "wiremock/build").glob("*.jar")
    place = ["--bind-address=127.0.0.1", "--port={port}", f"--root-dir={folder}"]
    return stub(["java", "-jar", jar, *place, "--no-request-journal", "--disable-request-logging"])


def prism(folder: Path, answer: str) -> Stub:
    """A document with one route and a static example."""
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
    return stub([MODULES / ".bin/prism", "mock", *place, "--verboseLevel=silent", document])


def postgres(folder: Path) -> float:
    """Transactions a second, with the default synchronous commit."""
    tools = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    data, port = Path(mkdtemp(dir=folder)), str(free_port())
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    if user:
        folder.chmod(0o711)
        subprocess.check_call(["chown", user, data])
    init = [tools / "initdb", "--auth=trust", "--username=bench", data]
    subprocess.run(list(map(str, init)), user=user, cwd="/", check=True, capture_output=True)
    script = folder / "pgbench.sql"
    script.write_text(f"SELECT authorize(gen_random_uuid()::text, 1999, '{json.dumps(PURCHASE)}')")
    login = ["-h", "127.0.0.1", "-p", port, "-U", "bench"]
    load = ["-n", "-M", "prepared", f"-c{CONNECTIONS}", f"-T{SECONDS}", "-f", str(script)]
    settings = ["-h", "127.0.0.1", "-k", "", "-p", port, "--log_min_messages=panic"]
    with running(tools / "postgres", "-D", data, *settings, user=user) as server:
        while server.poll() is None and subprocess.call([tools / "pg_isready", "-q", *login]):
            time.sleep(0.1)
        schema = ["-q", "-v", "ON_ERROR_STOP=1", "-f", str(HERE / "postgres.sql")]
        subprocess.check_call([tools / "psql", *login, *schema, "postgres"])
        command = [str(tools / "pgbench"), *login, *load, "postgres"]
        reports = [subprocess.check_output(command, text=True) for _ in range(ROUNDS)]
    return statistics.median(float(re.findall(r"tps = ([\d.]+)", text)[0]) for text in reports)
