"""Tests in which other people's programs meet semel. SEMEL_BIN names the binary."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "compiles: it builds semel in target/release")


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def offline():
    """The start of a command that has no network but loopback, for an SDK with its real host."""
    bring_up = 'ip link set lo up && exec "$@"'
    return ["unshare", "--map-root-user", "--net", "sh", "-c", bring_up, "-"]


@pytest.fixture(autouse=True)
def _semel_on_path_in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(Path(os.environ["SEMEL_BIN"]).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def free_address():
    """Finds an address for a server. The system and the check hand out only higher ports, so
    neither gives this one to another socket before the server listens on it."""
    ports = iter(random.sample(range(10_000, 20_000), 100))

    def find():
        for port in ports:
            with socket.socket() as probe, contextlib.suppress(OSError):
                probe.bind(("127.0.0.1", port))
                return f"127.0.0.1:{port}"
        pytest.fail("there is no free port")

    return find


@pytest.fixture
def postgres(free_address):
    """The URL of a new PostgreSQL database. Its server refuses to run as root."""
    programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    host, port = free_address().split(":")
    as_its_user = {"user": "postgres" if os.geteuid() == 0 else None, "cwd": "/"}
    with tempfile.TemporaryDirectory() as data:
        shutil.chown(data, as_its_user["user"] or os.geteuid())
        init = [programs / "initdb", "--no-sync", "--auth=trust", "--username=semel", data]
        subprocess.run(init, check=True, capture_output=True, **as_its_user)
        control = [programs / "pg_ctl", "--wait", "-D", data, "-l", f"{data}/log"]
        place = f"-h {host} -p {port} -k ''"
        subprocess.check_call([*control, "-o", place, "start"], **as_its_user)
        yield f"postgres://semel@{host}:{port}/postgres"
        subprocess.check_call([*control, "-m", "immediate", "stop"], **as_its_user)


@pytest.fixture
def start():
    """Starts a program that runs until the test ends, and waits for its first line."""
    started = []

    def begin(*command, **options):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0, **options)
        started.append(process)
        process.first_line = process.stdout.readline()
        assert process.first_line, f"{command} exited with {process.wait()}"
        return process

    yield begin
    for process in reversed(started):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
        else:
            print(f"{process.args} had ended, with status {process.returncode}")
        process.communicate()
