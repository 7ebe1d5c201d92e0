"""A job that calls no API. It marks its work as done and books it, in the store of its second
argument. The right one does both at once, and the wrong one marks the work first.
"""

import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

IS_RIGHT, STORE, IS_STATE = sys.argv[1] == "right", sys.argv[2], "state" in sys.argv
FOLDER, RUN = Path(os.environ["SEMEL_RUN_DIR"]), os.environ["SEMEL_RUN_ID"]


def in_sql(db):
    if "create" in sys.argv:
        db.execute("CREATE TABLE done (job TEXT UNIQUE)")
        return db.execute("CREATE TABLE books (amount INTEGER)")
    if IS_STATE:
        return print(db.execute("SELECT amount FROM books").fetchall())
    if IS_RIGHT:
        db.execute("BEGIN")
    if db.execute("INSERT INTO done VALUES ('77') ON CONFLICT DO NOTHING").rowcount:
        db.execute("INSERT INTO books VALUES (4900)")
    return db.commit()


def in_sqlite(mode):
    db = sqlite3.connect(FOLDER / "shop.db", isolation_level=None)
    db.executescript(f"PRAGMA journal_mode = {mode}; PRAGMA synchronous = OFF")
    in_sql(db)


def in_postgresql():
    import psycopg

    in_sql(psycopg.connect(dbname=RUN, autocommit=True))


def in_redis():
    import redis

    db = redis.Redis.from_url(os.environ["REDIS_URL"])
    done, books = f"{RUN}:done", f"{RUN}:books"
    if "create" in sys.argv or IS_STATE:
        print(db.lrange(books, 0, -1))
    elif IS_RIGHT:
        script = (
            "if redis.call('setnx', KEYS[1], 1) == 1 then redis.call('rpush', KEYS[2], 4900) end"
        )
        db.eval(script, 2, done, books)
    elif db.setnx(done, 1):
        db.rpush(books, 4900)


def in_files():
    books, draft = FOLDER / "books", FOLDER / str(os.getpid())
    if "create" in sys.argv or IS_STATE:
        print(books.exists() and books.read_text())
    elif IS_RIGHT:
        draft.write_text("4900")
        draft.replace(books)
    else:
        with suppress(FileExistsError):
            (FOLDER / "done").mkdir()
            with books.open("a") as file:
                file.write("4900")


stores = {"postgresql": in_postgresql, "redis": in_redis, "files": in_files}
stores.get(STORE, lambda: in_sqlite(STORE))()
