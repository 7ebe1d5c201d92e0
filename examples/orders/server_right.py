"""An orders API that commits each order together with its caller, its key and its answer."""

import json
import sqlite3
import time
from contextlib import closing

from flask import Flask, request

app = Flask(__name__)

SCHEMA = """
    CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, amount INTEGER);
    CREATE TABLE IF NOT EXISTS keys (caller, key, body, answer, PRIMARY KEY (caller, key));
"""

with closing(sqlite3.connect("right.db")) as db:
    db.executescript(SCHEMA)


@app.post("/orders")
def create_order() -> tuple[str, int]:
    # A real server would look the credential up, and take its account's id as the caller.
    owned_key = [request.headers.get("Authorization"), request.headers.get("Idempotency-Key")]
    body = json.dumps(request.get_json(), sort_keys=True)
    amount = request.get_json().get("amount")
    if not all(owned_key) or not isinstance(amount, int):
        return "a caller, a key and an amount are required", 400
    with closing(sqlite3.connect("right.db")) as db, db:
        db.execute("BEGIN IMMEDIATE")  # A copy of this request waits here until the commit.
        find = "SELECT body, answer FROM keys WHERE caller = ? AND key = ?"
        if stored := db.execute(find, owned_key).fetchone():
            return (stored[1], 201) if stored[0] == body else ("the key is used", 422)
        order = db.execute("INSERT INTO orders (amount) VALUES (?)", [amount]).lastrowid
        time.sleep(0.02)  # Stands for the rest of the work.
        answer = json.dumps({"id": order, "amount": amount})
        db.execute("INSERT INTO keys VALUES (?, ?, ?, ?)", [*owned_key, body, answer])
        return answer, 201
