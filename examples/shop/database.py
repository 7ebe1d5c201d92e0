"""The shop's record of what is paid. Each run of the check has a folder of its own for it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ["SEMEL_RUN_DIR"])


def query(sql: str, *values: str) -> Any:
    with closing(sqlite3.connect(FOLDER / "shop.db")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS payments (item TEXT PRIMARY KEY, charge TEXT)")
        return db.execute(sql, values).fetchone()


def is_paid(item: str) -> bool:
    return query("SELECT 1 FROM payments WHERE item = ?", item) is not None


def record_payment(item: str, charge: str) -> None:
    query("INSERT OR IGNORE INTO payments VALUES (?, ?)", item, charge)
