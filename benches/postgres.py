"""A new PostgreSQL server on loopback, with its default settings."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from load import free_port, running


def program(name: str) -> str:
    return f"{subprocess.check_output(['pg_config', '--bindir'], text=True).strip()}/{name}"


def psql(url: str, *arguments: str) -> str:
    command = [program("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", *arguments, url]
    return subprocess.check_output(command, text=True)


@contextmanager
def server(folder: Path) -> Iterator[str]:
    """Gives its URL."""
    data, port = mkdtemp(dir=folder), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    if user:
        folder.chmod(0o711)
        subprocess.check_call(["chown", user, data])
    init = [program("initdb"), "--no-sync", "--auth=trust", "--username=bench", data]
    subprocess.run(init, user=user, cwd="/", check=True, capture_output=True)
    url = f"postgres://bench@127.0.0.1:{port}/postgres"
    settings = ["-h", "127.0.0.1", "-k", "", "-p", port, "--log_min_messages=panic"]
    with running(program("postgres"), "-D", data, *settings, user=user) as process:
        while process.poll() is None and subprocess.call([program("pg_isready"), "-q", "-d", url]):
            time.sleep(0.1)
        yield url
