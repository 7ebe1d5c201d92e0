"""An orders API whose idempotency layer looks for the key, does the work, then stores the key."""

import json
import sqlite3
import time
from contextlib import closing

from flask import Flask, request

app = Flask(__name__)

SCHEMA = """
    CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, amount INTEGER);
    CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, answer TEXT);
"""

with closing(sqlite3.connect("wrong.db")) as db:
    db.executescript(SCHEMA)


@app.post("/orders")
def create_order() -> tuple[str, int]:
    key, amount = request.headers.get("Idempotency-Key"), request.get_json().get("amount")
    if not key or not isinstance(amount, int):
        return "a key and an amount are required", 400
    with closing(sqlite3.connect("wrong.db", isolation_level=None)) as db:
        if stored := db.execute("SELECT answer FROM keys WHERE key = ?", [key]).fetchone():
            return stored[0], 201
        order = db.execute("INSERT INTO orders (amount) VALUES (?)", [amount]).lastrowid
        time.sleep(0.02)  # Stands for the rest of the work.
        answer = json.dumps({"id": order, "amount": amount})
        db.execute("INSERT OR IGNORE INTO keys VALUES (?, ?)", [key, answer])
        return answer, 201
