"""What a program learns about its payment, also when it asks again or contradicts itself."""

import pytest
from semel import QuattrinoError

CABLE = {"amount_minor": 1999, "merchant": "Amazon", "idempotency_key": "order-1001"}

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("style")]


@pytest.mark.parametrize(
    ("status", "paid", "next_step"),
    [("succeeded", True, "Do not pay again"), ("failed", False, "The payment failed")],
)
def test_a_replay_shows_how_things_stand_now(semel, status, paid, next_step):
    first = semel.quattrino.authorize_binding(**CABLE)
    assert (first.status, first.paid, first.next_step[:3]) == ("active", False, "Pay")
    reported = semel.quattrino.record_outcome(first.authorization_id, status)
    replay = semel.quattrino.authorize_binding(**CABLE)
    for now in (reported, replay):
        assert (now.status, now.paid) == ("consumed", paid)
        assert next_step in now.next_step
    assert replay.raw["status"] == "active"


def test_a_payment_is_reported_late(semel):
    bound = semel.quattrino.authorize_binding(**CABLE)
    semel.advance_clock(16 * 60)
    with pytest.raises(QuattrinoError, match="409 authorization_expired"):
        semel.quattrino.record_outcome(bound.authorization_id, "succeeded")
    late = semel.quattrino.record_outcome(bound.authorization_id, "succeeded", late=True)
    assert (late.status, late.paid, late.outcome.late) == ("expired", True, True)
    assert semel.quattrino.authorize_binding(**CABLE).paid


@pytest.mark.parametrize(
    "contradiction",
    [{"status": "failed"}, {"amount_minor": 1}, {"amount_minor": None}, {"reference": "ch_2"}],
)
def test_a_report_that_contradicts_the_stored_one_is_flagged_and_warned_of(semel, contradiction):
    report = {"status": "succeeded", "amount_minor": 1500, "reference": "ch_1"}
    bound = semel.quattrino.authorize_binding(**CABLE).authorization_id
    semel.quattrino.record_outcome(bound, **report)
    with pytest.warns(RuntimeWarning, match=f"{bound} already has .*ch_1"):
        stored = semel.quattrino.record_outcome(bound, **report | contradiction)
    assert (stored.outcome_conflict, stored.paid, stored.outcome.amount_minor) == (True, True, 1500)


@pytest.mark.parametrize("status", ["succeeded", "failed"])
def test_a_report_that_agrees_with_the_stored_one_is_quiet(semel, status):
    bound = semel.quattrino.authorize_binding(**CABLE).authorization_id
    for members in ({"reference": "ch_1"}, {"reference": "ch_1"}, {}, {"amount_minor": 1999}):
        assert not semel.quattrino.record_outcome(bound, status, **members).outcome_conflict
