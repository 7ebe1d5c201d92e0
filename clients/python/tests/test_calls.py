"""Each method, and the fixture's own calls."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from semel import AsyncDelivr, Delivr, DelivrError, Quattrino, QuattrinoError
from semel.testing import Sandbox

CABLE = {"amount_minor": 1999, "merchant": "Amazon"}
LAPTOP = {"amount_minor": 90_000, "merchant": "Amazon"}


@pytest.mark.usefixtures("style")
def test_a_dry_run_binds_nothing(semel):
    asked = semel.quattrino.dry_run(amount_minor=5)
    assert (asked.decision, asked.missing) == ("NEEDS_INFORMATION", ["merchant"])
    assert (asked.authorization_id, asked.status) == ("", None)


@pytest.mark.usefixtures("style")
def test_execute_takes_all_three_routes(semel):
    q = semel.quattrino
    bound = q.authorize_binding(**CABLE)
    executed = [
        q.execute(bound.authorization_id),
        q.execute(route="merchant-payments", amount_minor=5, merchant="Declining Merchant"),
        q.execute(service_id="svc_demo"),
    ]
    assert [e.transaction.status for e in executed] == ["succeeded", "declined", "succeeded"]
    assert [request["path"] for request in semel.requests()[1:]] == [
        "/api/v1/agent/transactions",
        "/api/v1/agent/merchant-payments/purchase",
        "/api/v1/agent/services/svc_demo/purchase",
    ]
    with pytest.raises(ValueError, match="service_id"):
        q.execute(route="services")


@pytest.mark.usefixtures("style")
def test_an_id_cannot_change_the_route(semel):
    bound = semel.quattrino.authorize_binding(**CABLE)
    with pytest.raises(QuattrinoError, match="not_found"):
        semel.quattrino.record_outcome(f"{bound.authorization_id}/cancel#", "succeeded")


@pytest.mark.usefixtures("style")
def test_waiting_ends_with_the_ruling_or_the_timeout(semel):
    q = semel.quattrino
    first, second = (q.authorize_binding(**LAPTOP).authorization_id for _ in range(2))
    with pytest.raises(TimeoutError):
        q.wait_for_approval(first, timeout=0)
    with ThreadPoolExecutor() as pool:
        waiting = pool.map(q.wait_for_approval, [first, second])
        semel.approve(first)
        semel.reject(second, "Not this quarter")
        assert [ruled.status for ruled in waiting] == ["active", "denied"]
    assert q.cancel(first).status == "cancelled"


@pytest.mark.usefixtures("style")
def test_the_owner_sets_a_policy_and_answers_a_question(semel):
    semel.set_policy(required_terms=["purpose"])
    semel.answer(semel.quattrino.authorize_binding(**CABLE).authorization_id, purpose="Cable")
    assert semel.quattrino.authorize_binding(**CABLE).raw["purpose"] == "Cable"


@pytest.mark.usefixtures("style")
def test_the_clock_expires_an_authorization(semel):
    now = semel.freeze_clock()
    bound = semel.quattrino.authorize_binding(**CABLE)
    assert bound.expires_at == semel.advance_clock(900) == now + timedelta(minutes=15)
    with pytest.raises(QuattrinoError, match="authorization_expired"):
        semel.quattrino.record_outcome(bound.authorization_id, "succeeded")


@pytest.mark.usefixtures("style")
def test_an_order_is_quoted_placed_found_changed_and_cancelled(semel):
    d = semel.delivr
    quote = d.create_quote(parcels=[{"weightGrams": 1200}])
    assert d.get_quote(quote.quote_id) == quote
    assert d.find_order("a&b") is None
    order = d.create_order(quote_id=quote.quote_id, external_ref="a&b")
    assert order == d.find_order("a&b") == d.get_order(order.order_id)
    assert (order.amount_minor, order.currency) == (quote.amount_minor, "NOK")
    assert d.update_order(order.order_id, notes="Ring twice").raw["notes"] == "Ring twice"
    assert semel.dispatch(order.order_id, "assigned").status == "assigned"
    assert d.cancel_order(order.order_id).status == "cancelled"
    with pytest.raises(DelivrError, match="invalid_transition"):
        d.update_order(order.order_id, notes=None)


def test_a_derived_key_never_changes():
    for kind in (Delivr, AsyncDelivr):
        assert kind.key_for("order-1001-æ") == "a86229aa-ecfb-5a59-893a-1b53696cedda"


@pytest.mark.usefixtures("style")
def test_a_verdict_is_true_only_when_it_passes(semel):
    semel.arm("before", "error")
    semel.clear_faults()
    assert not semel.verdict()
    semel.arm("after_commit", "close")
    semel.quattrino.authorize_binding(**CABLE, idempotency_key="order-1001")
    assert semel.verdict()
    with pytest.raises(QuattrinoError):
        semel.quattrino.authorize_binding(**LAPTOP, idempotency_key="order-1001")
    assert not semel.verdict()
    assert "key_reused" in repr(semel.verdict())
    semel.reset()
    assert semel.requests() == []


def test_a_missing_binary_is_named(monkeypatch):
    monkeypatch.setenv("SEMEL_BIN", "/no/such/semel")
    with pytest.raises(FileNotFoundError, match="/no/such/semel"):
        Sandbox()


@pytest.mark.parametrize(
    ("own", "expected"),
    [("", "127.0.0.1,localhost"), (".internal", ".internal,127.0.0.1,localhost"), ("*", "*")],
)
def test_a_client_that_reads_the_environment_goes_past_a_proxy(monkeypatch, request, own, expected):
    with socket.socket() as refusing_proxy:
        refusing_proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{refusing_proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", own)
        monkeypatch.delenv("NO_PROXY", raising=False)
        request.getfixturevalue("semel")
        with Quattrino(max_retries=0) as q:
            assert q.dry_run(**CABLE).decision == "AUTHORIZED"
    assert os.environ["no_proxy"] == os.environ["NO_PROXY"] == expected
