"""The shop's orders and the parcels that it has sent, in the SQLite file that DATABASE names."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

TABLES = """
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, status TEXT DEFAULT 'open', payment TEXT);
CREATE TABLE IF NOT EXISTS parcels (order_id TEXT);
"""


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ["DATABASE"])) as db, db:
        yield db


def query(sql: str, *values: str) -> list[Any]:
    with transaction() as db:
        return db.execute(sql, values).fetchall()


with transaction() as new:
    new.executescript(TABLES)
