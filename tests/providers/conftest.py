"""`run` starts these tests, in a network namespace of their own."""

import os
import subprocess

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: CI runs it")
    interfaces = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True)
    if [line.split()[0] for line in interfaces.splitlines()] != ["lo"]:
        pytest.exit("These programs keep real host names. Start them with tests/providers/run.")


@pytest.fixture
def semel():
    return os.environ["SEMEL_BIN"]


@pytest.fixture
def check(semel, tmp_path):
    """Runs `semel check`, which must exit with `status`, and gives its report on one line."""

    def run(*arguments, status):
        command = [semel, "check", *arguments]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr
        return " ".join(ran.stdout.split())

    return run
