"""A running semel, and an organization in it."""

import json
import sqlite3
import subprocess
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from urllib.request import Request, urlopen

from load import AUTHORIZE, HERE, PURCHASE, SECONDS, Load, post, running, with_writes

SEMEL = str(HERE.parent / "target/release/semel")
# A limit that is checked and kept up on every request, and never reached.
POLICY: dict[str, object] = {"limits": [{"period": "day", "amount_minor": 10**15}]}


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    url: str
    keys: dict[str, str]
    agent_id: str = ""

    def call(
        self, role: str, path: str, body: object = None, *, key: str = "", method: str | None = None
    ) -> Any:
        headers = {
            "Authorization": f"Bearer {self.keys[role]}",
            "Content-Type": "application/json",
            "Idempotency-Key": key or str(uuid.uuid4()),
        }
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(self.url + path, data, headers, method=method)) as response:
            return json.load(response)

    def another(self) -> "Server":
        """A new organization with no rate limit."""
        settings = {"policy": POLICY, "rate_limit_per_minute": None}
        made = self.call("admin", "/admin/organizations", settings)
        return replace(self, keys=self.keys | made["keys"], agent_id=made["agent_id"])

    def hire(self, policy: Mapping[str, object] = POLICY) -> "Server":
        """The same organization, as a new agent of it."""
        hired = self.call("owner", "/api/v1/agents", {"name": "New", "policy": policy})
        keys = self.keys | {"agent": hired["api_key"]}
        return replace(self, keys=keys, agent_id=hired["agent_id"])

    def buy(self, terms: Mapping[str, object] = PURCHASE) -> Any:
        return self.call("agent", AUTHORIZE, {**PURCHASE, **terms})

    def bound(self) -> int:
        """How many of the agent's purchases hold money."""
        reserved = self.call("agent", "/api/v1/usage")["reserved_minor"]
        return int(reserved // PURCHASE["amount_minor"])

    def load(self, api_keys: str, terms: Mapping[str, object] = PURCHASE, **options: int) -> Load:
        """One spell of bindings, with the options of `post`."""
        url = self.url + AUTHORIZE
        return with_writes(self.process, lambda: post(url, api_keys, terms, **options))

    def bind(self, seconds: int = SECONDS, terms: Mapping[str, object] = PURCHASE) -> Load:
        before = self.bound()
        load = self.load(self.keys["agent"], terms, seconds=seconds)
        if self.bound() - before < load.requests:
            raise SystemExit("some requests were answered and bound nothing")
        return load

    def fill(self, authorizations: int, ttl_seconds: int = 86_400) -> None:
        while (missing := authorizations - self.bound()) > 0:
            self.bind(10 if missing > 300_000 else 1, PURCHASE | {"ttl_seconds": ttl_seconds})


@contextmanager
def semel(verb: str, db: Path | None, binary: str = SEMEL, *flags: str) -> Iterator[Server]:
    file = ["--db", str(db)] if db else []
    made = json.loads(subprocess.check_output([binary, "init", *file])) if verb == "serve" else {}
    listen = ["--listen", "127.0.0.1:0", "--json", "--quiet"]
    with running(binary, verb, *file, *listen, *flags) as process:
        assert process.stdout is not None
        ready = made | json.loads(process.stdout.readline())
        yield Server(process, ready["url"], ready["keys"]).another()


def new_file(folder: Path) -> Path:
    return Path(mkdtemp(dir=folder)) / "semel.db"


def rows(db: Path, source: str) -> int:
    with closing(sqlite3.connect(db)) as connection:
        return int(connection.execute(f"SELECT count(*) FROM {source}").fetchone()[0])
