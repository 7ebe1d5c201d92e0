"""A shop on Stripe Checkout, where the webhook and the customer's return both book the payment.

Its argument is `right` or `wrong`. The wrong one only looks whether the payment is booked.
"""

import os
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import stripe

client = stripe.StripeClient("sk_test_made_up")
sessions = client.v1.checkout.sessions


def sql(statement, *values):
    with sqlite3.connect(os.environ["SEMEL_RUN_DIR"] + "/shop.db") as db:
        return db.execute(statement, values).fetchall()


def book(session):
    is_new = not sql("SELECT 1 FROM books WHERE session = ?", session.id)
    if session.payment_status == "paid" and is_new:
        sql("INSERT OR IGNORE INTO books VALUES (?, ?)", session.id, session.client_reference_id)


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, **headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        if self.path != "/buy":
            book(sessions.retrieve(self.path.removeprefix("/thanks?session=")))
            return self.answer(200)
        back = os.environ["SEMEL_APP_URL"] + "/thanks?session={CHECKOUT_SESSION_ID}"
        order = {"mode": "payment", "success_url": back, "client_reference_id": "order-1001"}
        session = sessions.create(order | {"line_items": [{"price": "price_1001", "quantity": 1}]})
        return self.answer(303, Location=session.url)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        secret = os.environ["SEMEL_WEBHOOK_SECRET"]
        event = client.construct_event(body, self.headers["Stripe-Signature"], secret)
        if event.type == "checkout.session.completed":
            book(event.data.object)
        self.answer(200)


unique = "UNIQUE" if sys.argv[1] == "right" else ""
sql(f"CREATE TABLE IF NOT EXISTS books (session {unique}, reference)")
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
