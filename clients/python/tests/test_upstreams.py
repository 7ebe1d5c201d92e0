"""The sandbox in front of a test's own mock of another API."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import pytest


@pytest.fixture
def mock():
    """A payment API that knows nothing of keys, and keeps each body in `charges`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.charges.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"id": "ch_1"}')

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.charges = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("second_key", "charges", "codes"), [("order-1001", 1, []), ("new", 2, ["duplicate_effect"])]
)
def test_a_lost_answer_is_judged_by_the_key_of_its_retry(semel, mock, second_key, charges, codes):
    url = semel.add_upstream(mock.url, key_header="PayPal-Request-Id")
    semel.arm("after_commit", "close")

    def pay(key):
        headers = {"PayPal-Request-Id": key}
        return httpx.post(f"{url}/charges", json={"amount": 1999}, headers=headers, trust_env=False)

    with pytest.raises(httpx.TransportError):
        pay("order-1001")
    assert pay(second_key).json() == {"id": "ch_1"}

    verdict = semel.verdict()
    assert (bool(verdict), [finding["code"] for finding in verdict.findings]) == (not codes, codes)
    assert verdict.effects["upstream_writes"] == len(mock.charges) == charges
