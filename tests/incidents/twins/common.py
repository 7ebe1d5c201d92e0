"""What the twins share: a tiny web server, a client of Stripe's API and a SQLite database.

Each twin's first argument is `right` or `wrong`. None retries by itself: a failure becomes a 502.
"""

import http.client
import json
import os
import sqlite3
import sys
import traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode, urlsplit

IS_RIGHT = sys.argv[1] == "right"


def database():
    path = os.environ["SEMEL_RUN_DIR"] + "/shop.db"
    return closing(sqlite3.connect(path, isolation_level=None, timeout=20))


def sql(statement, *values):
    with database() as db:
        return db.execute(statement, values).fetchall()


def stripe(path, fields=None, key=None, timeout=2):
    """Posts the fields, or reads if there are none. A declined card is an answer like any other."""
    host = urlsplit(os.environ["PAY_URL"]).netloc
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    headers |= {"Idempotency-Key": key} if key else {}
    with closing(http.client.HTTPConnection(host, timeout=timeout)) as connection:
        connection.request("POST" if fields else "GET", path, fields and urlencode(fields), headers)
        answer = connection.getresponse()
        if answer.status not in (200, 402):
            raise OSError(f"Stripe answered {answer.status}")
        return json.loads(answer.read())


def pay(card="pm_card_visa"):
    fields = {"amount": 2450, "confirm": "true", "payment_method": card, "metadata[order]": "1001"}
    return stripe("/v1/payment_intents", fields, f"order-1001-{card}")


def listen(answer):
    """`answer` is given each request and its body, and returns a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            try:
                status, text = answer(self, body)
            except Exception:
                traceback.print_exc()
                status, text = 502, "{}"
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()


def serve(table, routes, events):
    """Makes the table `books`. Each of `events` is given the object of an event of its type."""
    sql(f"CREATE TABLE IF NOT EXISTS books ({table})")

    def answer(request, body):
        if request.path != "/webhook":
            routes[request.path]()
        elif (event := json.loads(body))["type"] in events:
            events[event["type"]](event["data"]["object"])
        return 200, "{}"

    listen(answer)
