"""An idempotency layer. Its argument is `right`, `stores_a_503` or `lets_its_lock_expire`.

The right one holds a transaction while it calls the provider, and passes a key on for the case of
a crash. The one whose lock expires does neither.
"""

import hashlib
import json
import sys
import time

from common import database, listen, sql, stripe

HABIT, LOCK_SECONDS = sys.argv[1], 0.5


def order(request, body):
    key = hashlib.sha256((request.headers["Idempotency-Key"] or "").encode()).hexdigest()
    wanted = json.loads(body)
    if "amount" not in wanted or "Idempotency-Key" not in request.headers:
        return 400, "{}"
    asked = json.dumps(wanted, sort_keys=True)
    with database() as db:
        db.execute("BEGIN IMMEDIATE")
        for first, status, answer, since in db.execute(
            "SELECT request, status, answer, since FROM keys WHERE key = ?", [key]
        ).fetchall():
            if first != asked:
                return 422, "{}"
            if status or time.time() < since + LOCK_SECONDS:
                return status or 409, answer or "{}"
        db.execute("REPLACE INTO keys VALUES (?, ?, NULL, NULL, ?)", [key, asked, time.time()])
        if HABIT == "lets_its_lock_expire":
            db.commit()
            key_for_stripe = None
        else:
            key_for_stripe = key
        try:
            made = stripe("/v1/charges", wanted, key_for_stripe, timeout=20)
            status, answer = 201, json.dumps({"id": made["id"], "number": wanted["number"]})
        except OSError:
            status, answer = 503, "{}"
        if status == 201 or HABIT == "stores_a_503":
            db.execute(
                "UPDATE keys SET status = ?, answer = ? WHERE key = ?", [status, answer, key]
            )
        else:
            db.execute("DELETE FROM keys WHERE key = ?", [key])
        db.commit()
    return status, answer


sql("CREATE TABLE IF NOT EXISTS keys (key UNIQUE, request, status, answer, since)")
listen(order)
