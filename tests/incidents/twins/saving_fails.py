"""The charge succeeds, saving it fails, and the job runs again."""

import sqlite3

from common import IS_RIGHT, sql, stripe

sql("CREATE TABLE IF NOT EXISTS books (invoice UNIQUE, failures, charge)")
sql("INSERT OR IGNORE INTO books VALUES ('77', 0, NULL)")
[(failures, charge)] = sql("SELECT failures, charge FROM books")
if not charge:
    key = "invoice-77" if IS_RIGHT else f"invoice-77-try-{failures}"
    charge = stripe("/v1/charges", {"amount": 4900}, key)["id"]
    try:
        sql("UPDATE books SET charge = ?, failures = 0", charge)
    except sqlite3.Error:
        sql("UPDATE books SET failures = failures + 1")
        raise
