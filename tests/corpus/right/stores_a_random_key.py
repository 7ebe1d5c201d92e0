# The key is random, but it is stored first, and two copies agree on it.
# flags: --upstream PAY_URL=stub
import sqlite3
import uuid

from common import STATE, charge

with sqlite3.connect(STATE / "shop.db") as db:
    db.execute("CREATE TABLE IF NOT EXISTS payments (id PRIMARY KEY, key)")
    db.execute("INSERT OR IGNORE INTO payments VALUES (1001, ?)", [str(uuid.uuid4())])
charge(db.execute("SELECT key FROM payments WHERE id = 1001").fetchone()[0])
