"""Where events come from and where they go: a user's own mock, the stubs, and a URL."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

STRIPE = ["--upstream=PAY_URL=stub", "--dialect=stripe"]
ODD_BYTES = b'{ "type":"paid",\r\n "note": "\xff\\u00e9" }'


@pytest.fixture
def receiver():
    """A webhook outside the check. It keeps each request, and refuses the type in `refuses`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, self.headers, body))
            self.send_response(400 if server.refuses in body else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.refuses = [], b"no such type"
        url = f"http://127.0.0.1:{server.server_port}/hook?shop=1"
        server.flags = ["--webhook", url, "--verify=true", "--settle=0.3", "--only=webhook_twice"]
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def curl(arguments):
    return ["--", "sh", "-c", f"curl -fsS {arguments}"]


def test_a_mocks_event_is_passed_on_byte_for_byte(semel, receiver, tmp_path):
    (tmp_path / "event").write_bytes(ODD_BYTES)
    post = f'-H "X-Signature: t=1,v=ab" --data-binary @{tmp_path}/event "$SEMEL_WEBHOOK_URL"'
    semel("check", *receiver.flags, *curl(post), status=0)
    seen = [(path, headers["X-Signature"], body) for path, headers, body in receiver.requests]
    assert seen == [("/hook?shop=1", "t=1,v=ab", ODD_BYTES)] * 3


def test_the_plain_stub_signs_each_effect_as_standard_webhooks_says(semel, receiver, monkeypatch):
    monkeypatch.setenv("SEMEL_WEBHOOK_SECRET", secret := "whsec_bWFkZS11cC1zZWNyZXQ=")
    pay = curl("""--json '{"amount": 2450}' "$PAY_URL/payments" """)
    semel("check", "--upstream=PAY_URL=stub", *receiver.flags, *pay, status=0)
    _, first, again = [Webhook(secret).verify(body, dict(h)) for _, h, body in receiver.requests]
    assert first == again
    assert (first.keys(), first["data"]["amount"]) == ({"id", "type", "data"}, 2450)


PAY = curl('-d amount=2450 -d confirm=true "$PAY_URL/v1/payment_intents"')


def test_a_type_that_the_app_always_refuses_is_one_that_it_never_asked_for(semel, receiver):
    receiver.refuses = b"charge.succeeded"
    report = semel("check", *STRIPE, *receiver.flags, *PAY, status=0)
    assert any(note.endswith("later runs: charge.succeeded.") for note in report["notes"])
    last = [json.loads(body)["type"] for _, _, body in receiver.requests[-4:]]
    assert last == ["payment_intent.created"] * 2 + ["payment_intent.succeeded"] * 2


@pytest.mark.parametrize(
    ("refuses", "pay", "unseen", "reason"),
    [
        (b"", PAY, None, "was never accepted: the app answered 400"),
        (b"none", curl('"$PAY_URL/v1/charges"'), None, "had no event for the webhook"),
        (b"none", PAY, "--verify=true", "cannot see what it has done"),
    ],
)
def test_a_handler_that_is_not_shown_at_work_is_no_pass(
    semel, receiver, refuses, pay, unseen, reason
):
    receiver.refuses = refuses
    flags = [flag for flag in receiver.flags if flag != unseen]
    report = semel("check", *STRIPE, *flags, *pay, status=3)
    assert report.codes("inconclusive") == {("clean", "webhook_failed")}
    assert reason in report["runs"][0]["reason"]


def test_a_handler_that_does_nothing_for_any_event_in_any_run_is_no_pass(semel):
    def check(only, status):
        flags = ["--webhook=/webhook", "--app=python3 webhook_and_return.py right", "--settle=0.3"]
        state = ["--state", 'sqlite3 "$SEMEL_RUN_DIR/shop.db" "SELECT * FROM books"']
        click = curl('-X POST "$SEMEL_APP_URL/pay"')
        return semel("check", *STRIPE, *flags, *state, "--only", only, *click, status=status)

    # The customer's return books the payment, unless the event gets there first.
    assert check("webhook_twice", 3).codes("inconclusive") == {("clean", "webhook_failed")}
    check("webhook_twice,webhook_early", 0)
