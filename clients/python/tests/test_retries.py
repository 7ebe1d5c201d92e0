"""The built-in retries, against real faults."""

import pickle
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import formatdate
from threading import Event, Thread

import pytest
from semel import DelivrError, QuattrinoError

CABLE = {"amount_minor": 1999, "merchant": "Amazon"}
UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"

pytestmark = pytest.mark.usefixtures("style")


@pytest.fixture
def waits(monkeypatch):
    """The sleeps that a client asks for, which are skipped."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


@pytest.fixture
def answering(style):
    """A client whose server sends these pieces, a tenth of a second apart, to each request."""
    listener, ended = socket.create_server(("127.0.0.1", 0)), Event()

    def serve(pieces):
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    while connection.recv(65536)[-1:] not in (b"}", b""):
                        pass
                    for piece in pieces:
                        connection.sendall(piece)
                        ended.wait(0.1)

    def client(*pieces, **options):
        Thread(target=serve, args=[pieces], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return style.Quattrino(url, "key", http_client=style.Http(trust_env=False), **options)

    with listener:
        yield client
    ended.set()


@pytest.mark.parametrize("fault", ["close", "reset", "cut", "error"])
@pytest.mark.parametrize(
    ("call", "key"),
    [
        (lambda semel: semel.quattrino.authorize_binding(**CABLE), f"qtrn-{UUID}"),
        (lambda semel: semel.quattrino.execute(**CABLE), f"qtrn-exec-{UUID}"),
        (lambda semel: semel.delivr.create_order(dropoff={}), UUID),
    ],
)
def test_a_default_key_is_made_once_and_kept_across_retries(semel, waits, fault, call, key):
    semel.arm("after_commit", fault, times=2)
    assert call(semel).idempotent_replay
    [sent] = {request["key"] for request in semel.requests()}
    assert re.fullmatch(key, sent)
    assert [request["result"] for request in semel.requests()] == ["fresh", "replay", "replay"]
    assert not call(semel).idempotent_replay


def test_backoff_doubles_with_jitter_and_ends_in_a_network_error_with_the_key(semel, waits):
    semel.arm("after_commit", "close", times=5)
    with pytest.raises(QuattrinoError) as raised:
        semel.quattrino.authorize_binding(**CABLE)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.status, error.retryable) == ("network_error", 599, True)
    shares = [wait / most for wait, most in zip(waits, [0.25, 0.5, 1, 2], strict=True)]
    assert all(0.5 <= share <= 1 for share in shares)
    assert len(set(shares)) > 1
    again = semel.quattrino.authorize_binding(**CABLE, idempotency_key=error.idempotency_key)
    assert again.idempotent_replay


def test_retry_after_is_waited_out_unless_it_is_very_long(semel, waits):
    semel.arm("before", "error", status=429, retry_after_seconds=7)
    semel.delivr.create_quote()
    assert 7 < waits.pop() < 8
    semel.arm("before", "error", status=429, retry_after_seconds=600)
    with pytest.raises(DelivrError) as raised:
        semel.delivr.create_quote()
    assert (raised.value.details["retry_after_seconds"], waits) == (600, [])


@pytest.mark.semel(rate_limit_per_minute=1)
def test_the_real_rate_limit_passes_after_its_wait(semel, monkeypatch):
    semel.freeze_clock()
    monkeypatch.setattr(time, "sleep", lambda seconds: semel.advance_clock(int(seconds)))
    for _ in range(2):
        semel.quattrino.dry_run(**CABLE)
    assert [request["status"] for request in semel.requests()] == [200, 429, 200]


def test_a_request_in_flight_is_waited_for(semel, monkeypatch):
    def bind():
        return semel.quattrino.authorize_binding(**CABLE, idempotency_key="order-1001")

    semel.arm("in_flight", "hold")
    with ThreadPoolExecutor() as pool:
        first, hold = pool.submit(bind), semel.wait_for_hold()
        monkeypatch.setattr(time, "sleep", lambda _: semel.release(hold))
        assert bind().authorization_id == first.result().authorization_id
    assert [request["result"] for request in semel.requests()] == ["fresh", "in_flight", "replay"]


def test_a_timeout_is_retried(semel, waits, style):
    semel.arm("after_commit", "hold")
    with style.Quattrino(timeout=0.5) as q:
        assert q.authorize_binding(**CABLE).idempotent_replay


@pytest.mark.parametrize(
    "pieces",
    [
        [b"HTTP/1.1 200 OK\r\n\r\n", *[b" "] * 50, b'{"decision": "AUTHORIZED"}'],
        [b"HTTP/1.1 200 OK\r\n", *[b"A: b\r\n"] * 50, b'\r\n{"decision": "AUTHORIZED"}'],
    ],
    ids=["body", "headers"],
)
def test_the_timeout_covers_all_of_an_answer_that_trickles(answering, pieces):
    with pytest.raises(QuattrinoError, match=r"599 network_error.*within 0\.5 s"):
        answering(*pieces, timeout=0.5, max_retries=0).dry_run(**CABLE)


def test_a_retry_after_that_is_a_date_is_waited_out(answering, waits, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    date = formatdate(1_800_000_060, usegmt=True)
    answer = f"HTTP/1.1 503 Busy\r\nRetry-After: {date}\r\n\r\n"
    with pytest.raises(QuattrinoError, match="503"):
        answering(answer.encode(), max_retries=1).dry_run(**CABLE)
    assert 60 < waits.pop() < 61


def test_a_body_that_cannot_be_decoded_is_a_lost_answer(answering, waits):
    answer = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nnot gzip"
    with pytest.raises(QuattrinoError, match="599 network_error"):
        answering(answer, max_retries=1).dry_run(**CABLE)
    assert len(waits) == 1


@pytest.mark.parametrize("key", ["bestilling-\u00e6-1", "order-1001\n", " order-1001"])
def test_a_key_that_no_header_can_carry_is_refused_as_the_server_would(semel, key):
    with pytest.raises(QuattrinoError, match="422 idempotency_key_required"):
        semel.quattrino.authorize_binding(**CABLE, idempotency_key=key)
    with pytest.raises(DelivrError, match="400 idempotency_key_required"):
        semel.delivr.create_order(idempotency_key=key)


def test_neither_a_decision_nor_a_final_refusal_is_retried(semel, waits):
    q = semel.quattrino
    denied = q.authorize_binding(amount_minor=10**6, merchant="Acme", idempotency_key="order-1001")
    assert (denied.decision, denied.reasons[0]["code"]) == ("DENIED", "amount_above_maximum")
    with pytest.raises(QuattrinoError, match="409 idempotency_key_reuse") as raised:
        q.authorize_binding(**CABLE, idempotency_key="order-1001")
    assert raised.value.details == {"idempotency_key": "order-1001"}
    assert not raised.value.retryable
    with pytest.raises(QuattrinoError, match="idempotency_key_required"):
        q.authorize_binding(**CABLE, idempotency_key="")
    assert (len(semel.requests()), waits) == (3, [])


def test_a_lost_outcome_is_read_back(semel, waits):
    bound = semel.quattrino.authorize_binding(**CABLE)
    semel.arm("after_commit", "close")
    ended = semel.quattrino.record_outcome(bound.authorization_id, "succeeded", amount_minor=1500)
    assert (ended.status, ended.outcome.amount_minor) == ("consumed", 1500)
    assert [request["status"] for request in semel.requests()] == [200, None, 409, 200]


def test_a_wrong_setting_is_named(monkeypatch, style):
    monkeypatch.delenv("DELIVR_API_KEY", raising=False)
    with pytest.raises(ValueError, match="DELIVR_API_KEY"):
        style.Delivr("http://127.0.0.1:4747")
    with pytest.raises(ValueError, match=r"^The API key must be printable ASCII\.$"):
        style.Delivr("http://127.0.0.1:4747", "semel_\u2026")
