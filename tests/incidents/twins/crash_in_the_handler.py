"""An event is marked as handled before it is booked, so a crash between the two loses it."""

from common import IS_RIGHT, database, pay, serve, sql


def book(payment):
    with database() as db:
        db.execute("BEGIN IMMEDIATE" if IS_RIGHT else "SELECT 1")
        if db.execute("INSERT OR IGNORE INTO handled VALUES (?)", [payment["id"]]).rowcount:
            db.execute("INSERT INTO books VALUES (?)", [payment["amount"]])
        db.commit()


sql("CREATE TABLE IF NOT EXISTS handled (payment UNIQUE)")
serve("amount", {"/pay": pay}, {"payment_intent.succeeded": book})
