"""Public incidents, each rebuilt as a right and a wrong program. SEMEL_BIN names the binary.

`--rounds N` repeats each test of `test_twins.py`, and `--load` keeps two cores busy meanwhile.
"""

import json
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

TWINS = Path(__file__).with_name("twins")


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=1)
    parser.addoption("--load", action="store_true")


def pytest_generate_tests(metafunc):
    if "round_" in metafunc.fixturenames:
        metafunc.parametrize("round_", range(metafunc.config.getoption("rounds")))


@pytest.fixture(scope="session", autouse=True)
def _load(request):
    count = 2 if request.config.getoption("load") else 0
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    yield
    for process in busy:
        process.kill()
        process.wait()


class Report(dict):
    def codes(self, verdict="fail"):
        """The scenario and the gravest finding of each run that has this verdict."""
        runs = [run for run in self["runs"] if run["verdict"] == verdict]
        return {(run["scenario"], run["findings"][0]["code"]) for run in runs}

    def tried(self):
        return {run["scenario"] for run in self["runs"]}


@pytest.fixture
def semel():
    """Runs a command of semel's among the twins. It must exit with `status`."""

    def run(command, *arguments, status):
        words = [os.environ["SEMEL_BIN"], command, "--json", *arguments]
        ran = subprocess.run(words, cwd=TWINS, capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return Report(json.loads(ran.stdout))

    return run


def free_port():
    """Below the ports that the system and the check hand out."""
    for port in random.sample(range(10_000, 20_000), 100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return str(port)
    pytest.fail("there is no free port")


def until_it_succeeds(*command):
    deadline = time.monotonic() + 60
    while subprocess.run(command, capture_output=True).returncode:
        assert time.monotonic() < deadline, command
        time.sleep(0.1)


@pytest.fixture(scope="session")
def servers():
    """Starts Debian's PostgreSQL and Redis, and gives the variables that lead there in each way."""
    folder = Path(tempfile.mkdtemp())
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    # PostgreSQL refuses to run as root.
    user = {"user": "postgres"} if os.geteuid() == 0 else {}
    if user:
        shutil.chown(folder, **user)
    options = {"cwd": folder, "stdout": subprocess.DEVNULL}
    initdb = [programs / "initdb", "--no-sync", "--auth=trust", "--username=shop", "data"]
    subprocess.check_call(initdb, **options, **user)
    port = free_port()
    start = [programs / "postgres", "-F", "-D", "data", "-k", folder, "-p", port]
    started = [subprocess.Popen(start, stderr=subprocess.DEVNULL, **options, **user)]
    try:
        until_it_succeeds("pg_isready", "-h", "127.0.0.1", "-p", port)
        redis_port = free_port()
        start = ["redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", ""]
        started.append(subprocess.Popen([*start, "--unixsocket", folder / "redis"], **options))
        until_it_succeeds("redis-cli", "-p", redis_port, "ping")
        both = {"PGPORT": port, "PGUSER": "shop"}
        yield {
            "tcp": both | {"PGHOST": "127.0.0.1", "REDIS_URL": f"redis://127.0.0.1:{redis_port}"},
            "unix": both | {"PGHOST": str(folder), "REDIS_URL": f"unix://{folder}/redis"},
        }
    finally:
        for server in started:
            server.terminate()
            server.wait()
        shutil.rmtree(folder)


@pytest.fixture
def connect(servers, monkeypatch):
    def by(way):
        for name, value in servers[way].items():
            monkeypatch.setenv(name, value)

    return by
