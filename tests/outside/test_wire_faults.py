"""Each fault, as curl, Python and Node see it, at semel's own API and through a proxy."""

import json
import subprocess
import sys

import pytest

BODY = json.dumps({"mode": "binding", "amount_minor": 1999, "merchant": "Amazon"})

CURL = """curl -s -m 1 -o answer -w '%{http_code} exit %{exitcode}' -d "$0" \
    -H "Authorization: Bearer $QUATTRINO_API_KEY" -H 'Idempotency-Key: order-1001' \
    -H 'Content-Type: application/json' "$SEMEL_URL/api/v1/authorize"
"""

PYTHON = """
import http.client, os, sys
connection = http.client.HTTPConnection(os.environ["SEMEL_URL"][7:], timeout=1)
key = os.environ["QUATTRINO_API_KEY"]
headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": "order-1001"}
try:
    connection.request("POST", "/api/v1/authorize", sys.argv[1], headers)
    response = connection.getresponse()
    print(response.status)
    response.read()
except Exception as error:
    print(type(error).__name__)
"""

NODE = """
fetch(`${process.env.SEMEL_URL}/api/v1/authorize`, {
  method: "POST",
  body: process.argv[1],
  signal: AbortSignal.timeout(1000),
  headers: {
    authorization: `Bearer ${process.env.QUATTRINO_API_KEY}`,
    "content-type": "application/json",
    "idempotency-key": "order-1001",
  },
})
  .then((response) => (console.log(response.status), response.text()))
  .catch((error) => console.log(error.cause?.code ?? error.name));
"""

CLIENTS = {
    "curl": ["sh", "-c", CURL],
    "python": [sys.executable, "-c", PYTHON],
    "node": ["node", "-e", NODE],
}

# curl's statuses: 52 is an empty reply, 56 a reset, 18 a partial body and 28 a timeout.
TIMED_OUT = ("000 exit 28", "TimeoutError", "TimeoutError")
SEEN = {
    "error": ({"status": 502}, ("502 exit 0", "502", "502")),
    "close": ({}, ("000 exit 52", "RemoteDisconnected", "UND_ERR_SOCKET")),
    "reset": ({}, ("000 exit 56", "ConnectionResetError", "ECONNRESET")),
    "cut": ({}, ("200 exit 18", "200 IncompleteRead", "200 UND_ERR_SOCKET")),
    "delay": ({"delay_ms": 60_000}, TIMED_OUT),
    "hold": ({}, TIMED_OUT),
    "stall": ({}, ("200 exit 28", "200 TimeoutError", "200 TimeoutError")),
}


def assert_it_is_seen(semel, client, action):
    options, seen = SEEN[action]
    semel.arm("after_commit", action, **options)
    ran = subprocess.run([*CLIENTS[client], BODY], stdout=subprocess.PIPE, text=True)
    assert " ".join(ran.stdout.split()) == dict(zip(CLIENTS, seen, strict=True))[client]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("action", SEEN)
def test_a_fault_after_the_commit_loses_the_answer_and_keeps_the_effect(semel, client, action):
    assert_it_is_seen(semel, client, action)
    retried = semel.quattrino.authorize_binding(
        amount_minor=1999, merchant="Amazon", idempotency_key="order-1001"
    )
    assert retried.idempotent_replay


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("action", SEEN)
def test_it_looks_the_same_through_a_proxy(semel, client, action, monkeypatch):
    monkeypatch.setenv("SEMEL_URL", semel.add_upstream("stub"))
    assert_it_is_seen(semel, client, action)
    assert semel.verdict().effects["upstream_writes"] == 1
