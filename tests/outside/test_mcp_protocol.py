"""`semel mcp`, driven line by line, for what the official client does not send."""

import json
import os
import select
import socket
import socketserver
import subprocess
import threading
import time
from urllib.parse import urlsplit

import pytest
from semel import Owner

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
GREETING = [
    {"id": "hello", "method": "initialize", "params": HELLO},
    {"method": "notifications/initialized"},
]
CABLE = {"work_id": "order-1001", "amount_minor": 1999, "merchant": "Amazon"}


def lines(*messages):
    return "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)


def call(number, tool, **arguments):
    return {"id": number, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def cancel(number):
    return {"method": "notifications/cancelled", "params": {"requestId": number}}


class Host:
    def __init__(self, process):
        self._process = process

    def send(self, *messages):
        self._process.stdin.write(lines(*messages))
        self._process.stdin.flush()

    def ask(self, message):
        self.send(message)
        answers = map(json.loads, self._process.stdout)
        return next(answer for answer in answers if answer["id"] == message["id"])

    def ping(self):
        """When this returns, the server has read every earlier line."""
        self.ask({"id": "ping", "method": "ping"})


@pytest.fixture
def host(semel):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # The limit ends a test that would wait for ever for an answer.
    with subprocess.Popen(["timeout", "60", "semel", "mcp"], text=True, **pipes) as process:
        host = Host(process)
        host.send(*GREETING)
        yield host
        process.terminate()


def test_stdout_has_only_protocol_and_the_end_of_stdin_ends_it(semel):
    sent = lines(*GREETING, call("budget", "get_budget"), call("none", "approve"))
    env = os.environ | {"RUST_LOG": "trace"}
    ran = subprocess.run(["semel", "mcp"], input=sent, env=env, capture_output=True, text=True)
    answers = {answer["id"]: answer for answer in map(json.loads, ran.stdout.splitlines())}
    assert (ran.returncode, sorted(answers)) == (0, ["budget", "hello", "none"])
    assert "error" in answers["none"]
    unset = subprocess.run(
        ["semel", "mcp"], env=env | {"QUATTRINO_API_KEY": ""}, capture_output=True
    )
    assert (unset.returncode, unset.stdout, unset.stderr) == (
        1,
        b"",
        b"semel: set QUATTRINO_API_KEY\n",
    )


def test_a_call_with_half_of_a_character_is_answered(host):
    answer = host.ask(call(1, "authorize_purchase", **CABLE, purpose="A cable \ud83d"))
    assert "Nothing was done" in answer["error"]["message"]


def test_a_cancelled_call_leaves_no_authorization_open(semel, host):
    semel.arm("before", "hold", method="POST")
    host.send(call(1, "authorize_purchase", **CABLE))
    hold = semel.wait_for_hold()
    host.send(cancel(1))
    host.ping()
    semel.release(hold)
    with Owner() as owner:
        deadline = time.monotonic() + 20
        while [made.status for made in owner.list_authorizations()] != ["cancelled"]:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert host.ask(call(2, "authorize_purchase", **CABLE))["result"]["structuredContent"][
        "may_pay"
    ]


@pytest.mark.semel(rate_limit_per_minute=None)
def test_cancelled_waits_leave_room_for_other_calls(host):
    held = host.ask(call("held", "authorize_purchase", **CABLE | {"amount_minor": 90_000}))
    waiting = {"authorization_id": held["result"]["structuredContent"]["authorization_id"]}
    for number in range(64):
        host.send(call(number, "wait_for_approval", **waiting, timeout_seconds=45))
    host.ping()
    host.send(*map(cancel, range(64)))
    host.ping()
    assert not host.ask(call("budget", "get_budget"))["result"]["isError"]


def test_it_goes_through_the_proxy_that_its_environment_names(semel, monkeypatch, request):
    heads = []

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", urlsplit(semel.url).port)) as server:
                other_end = {server: self.connection, self.connection: server}
                while data := (end := select.select(other_end, [], [])[0][0]).recv(65536):
                    other_end[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("QUATTRINO_BASE_URL", "http://semel.test")
        monkeypatch.setenv("HTTP_PROXY", f"http://me:pw@127.0.0.1:{proxy.server_address[1]}")
        answer = request.getfixturevalue("host").ask(call(1, "authorize_purchase", **CABLE))
        proxy.shutdown()
    assert answer["result"]["structuredContent"]["may_pay"]
    assert heads[0].startswith("CONNECT semel.test:80 ")
    assert "Basic bWU6cHc=" in heads[0]
