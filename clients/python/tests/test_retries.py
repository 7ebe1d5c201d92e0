"""The built-in retries, against real faults."""

import pickle
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from semel import Delivr, DelivrError, Quattrino, QuattrinoError

CABLE = {"amount_minor": 1999, "merchant": "Amazon"}
UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@pytest.fixture
def waits(monkeypatch):
    """The sleeps that a client asks for, which are skipped."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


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


def test_a_timeout_is_retried(semel, waits):
    semel.arm("after_commit", "hold")
    with Quattrino(timeout=0.5) as q:
        assert q.authorize_binding(**CABLE).idempotent_replay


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


def test_a_missing_setting_is_named(monkeypatch):
    monkeypatch.delenv("DELIVR_API_KEY", raising=False)
    with pytest.raises(ValueError, match="DELIVR_API_KEY"):
        Delivr("http://127.0.0.1:4747")
