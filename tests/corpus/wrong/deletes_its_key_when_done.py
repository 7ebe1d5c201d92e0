# The stored key is tidied away, so a job that is delivered again gets a new one.
# flags: --upstream PAY_URL=stub
# fails: run_again duplicate_effect
import sqlite3
import uuid

from common import STATE, charge

with sqlite3.connect(STATE / "outbox.db") as db:
    db.execute("CREATE TABLE IF NOT EXISTS outbox (id PRIMARY KEY, key)")
    db.execute("INSERT OR IGNORE INTO outbox VALUES (1001, ?)", [str(uuid.uuid4())])
    [key] = db.execute("SELECT key FROM outbox").fetchone()
charge(key)
with db:
    db.execute("DELETE FROM outbox")
