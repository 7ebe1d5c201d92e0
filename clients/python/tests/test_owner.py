"""The owner's client, on each of its routes."""

import codecs
from datetime import date, timedelta

import httpx
import pytest
from semel import ApiError, Owner, Quattrino

LAPTOP = {"amount_minor": 90_000, "merchant": "Dell"}


@pytest.fixture
def owner(semel):
    with Owner() as owner:
        yield owner


def test_a_purchase_is_approved_corrected_refunded_and_reported(semel, owner):
    now = semel.freeze_clock()
    key = owner.create_credential("approver", name="Finance", expires_at=now + timedelta(hours=1))
    held = semel.quattrino.authorize_binding(
        **LAPTOP, purpose="Laptop", idempotency_key="order-1001"
    )
    bound = held.authorization_id
    with Owner(api_key=key["api_key"]) as approver:
        assert list(approver.list_authorizations(status="pending_approval", since=now)) == [held]
        [ruling] = approver.approve(bound, "Agreed").rulings
    assert (ruling.actor.name, ruling.note, ruling.at) == ("Finance", "Agreed", now)
    semel.quattrino.record_outcome(bound, "succeeded")
    assert owner.reconcile(bound, 80_000, "By the invoice").reconciled_at == now
    refunds = [owner.refund(bound, 500, idempotency_key="credit-note-7") for _ in range(2)]
    assert refunds[0]["refund_id"] == refunds[1]["refund_id"]
    ended = owner.get_authorization(bound)
    assert (ended.spent_minor, ended.refunded_minor, ended.purpose) == (79_500, 500, "Laptop")
    assert (ended.idempotency_key, ended.held_reasons) == ("order-1001", held.reasons)

    days = (date(2020, 1, 1), now.date())
    assert [entry["amount_minor"] for entry in owner.list_spending(*days)] == [
        90_000,
        -10_000,
        -500,
    ]
    [group] = owner.list_spending(*days, group_by="merchant")
    assert group["amount_minor"] == owner.get_usage(semel.agent_id)["spent_minor"] == 79_500
    csv = owner.spending_csv(*days, group_by="merchant")
    assert csv.startswith(codecs.BOM_UTF8)
    assert b'"Dell",795.00,"USD",3' in csv


@pytest.mark.semel(policy={"on_expiry": "hold"})
def test_held_money_is_found_overspent_and_reconciled(semel, owner):
    bound = semel.quattrino.authorize_binding(amount_minor=40, merchant="Dell").authorization_id
    semel.advance_clock(900)
    [held] = owner.list_authorizations(unreported=True)
    assert (held.status, held.unreported, held.reserved_minor) == ("expired", True, 40)
    paid = semel.quattrino.record_outcome(bound, "succeeded", amount_minor=55)
    assert (paid.paid, paid.unreported, paid.overspent_minor) == (True, False, 15)
    with pytest.raises(ApiError, match="409 spent_changed"):
        owner.reconcile(bound, 0, expected_spent_minor=held.spent_minor)
    assert owner.reconcile(bound, 50, expected_spent_minor=55).rulings[0].amount_minor == 50


def test_what_waits_is_rejected_answered_or_cancelled(semel, owner):
    first, second, third = (
        semel.quattrino.authorize_binding(amount_minor=5).authorization_id for _ in range(3)
    )
    assert owner.reject(first, "No").status == "denied"
    assert owner.answer(second, merchant="Acme").answer == {"merchant": "Acme"}
    assert owner.cancel(third).status == "cancelled"


def test_an_agent_is_made_changed_paused_and_revoked(owner):
    made = owner.create_agent("Buyer", policy={"max_amount_minor": 7})
    agent = made["agent_id"]
    changed = owner.update_policy(agent, if_version=1, approval_above_minor=None)["policy"]
    assert (changed["max_amount_minor"], changed["approval_above_minor"]) == (7, None)
    with pytest.raises(ApiError, match="412 policy_changed"):
        owner.replace_policy(agent, if_version=1)
    assert owner.replace_policy(agent)["policy"]["max_amount_minor"] == 100_000
    assert [policy["policy_version"] for policy in owner.list_policies(agent)] == [3, 2, 1]
    owner.pause_agent(agent)
    with Quattrino(api_key=made["api_key"]) as q:
        assert q.dry_run(**LAPTOP).decision == "DENIED"
    assert owner.resume_agent(agent) == owner.get_agent(agent) == next(owner.list_agents())
    assert owner.revoke_credential(made["credential_id"]) == next(owner.list_credentials())
    assert owner.revoke_agent(agent)["revoked_at"]


@pytest.mark.parametrize("kind", ["envelope", "task", "delegation"])
def test_a_budget_is_made_changed_and_revoked(semel, owner, kind):
    more = {"agent_id": semel.agent_id} if kind == "delegation" else {}
    made, again = (
        owner.create_budget(kind, "B", 5, idempotency_key="budget-b", **more) for _ in range(2)
    )
    assert again == made | {"idempotent_replay": True}
    budget = next(iter(made.values()))
    assert owner.update_budget(budget, if_version=1, amount_minor=9)["available_minor"] == 9
    with pytest.raises(ApiError, match="412 budget_changed"):
        owner.update_budget(budget, if_version=1, amount_minor=99)
    assert list(owner.list_budgets(kind, status="revoked")) == []
    assert (
        [owner.revoke_budget(budget)] == [owner.get_budget(budget)] == [*owner.list_budgets(kind)]
    )


def test_a_list_goes_through_its_pages_and_refuses_a_misspelt_filter(owner):
    for n in range(5):
        owner.create_service(f"svc_{n}", "Acme", 5)
    events = owner.list_events(type="service.created", limit=2)
    assert [event["sequence"] for event in events] == [1, 2, 3, 4, 5]
    assert len(list(owner.list_services())) == 6
    with pytest.raises(TypeError, match="stauts"):
        list(owner.list_authorizations(stauts="active"))


def test_the_other_routes(semel, owner):
    assert owner.get_organization()["organization_id"] == semel.organization_id
    for _ in range(2):
        semel.quattrino.execute(amount_minor=30_000, merchant="Acme")
    assert (len(list(owner.list_transactions())), len(list(owner.list_signals()))) == (2, 1)
    assert (
        owner.dispatch(semel.delivr.create_order(dropoff={}).order_id, "assigned").status
        == "assigned"
    )
    webhook = owner.create_webhook(f"{semel.url}/nowhere", format="slack")["webhook_id"]
    assert list(owner.list_attempts(webhook)) == []
    event = next(owner.list_events())["event_id"]
    assert owner.resend_event(webhook, event)["event_id"] == event
    assert [*owner.list_webhooks()] == [owner.delete_webhook(webhook)]


def test_it_redacts_rotates_edits_and_sums_by_an_attribute(semel, owner):
    semel.quattrino.execute(amount_minor=5, merchant="Acme", attributes={"team": "Sales"})
    sums = owner.list_spending("2000-01-01", "2999-01-01", group_by="attribute", attribute="team")
    assert [one["key"] for one in sums] == ["Sales"]
    redacted = owner.redact_authorization(next(owner.list_authorizations()).authorization_id)
    assert redacted.redacted_at
    assert redacted.attributes == {}
    order = semel.delivr.create_order(dropoff={"address": "Storgata 1"}).order_id
    semel.delivr.cancel_order(order)
    assert "Storgata" not in repr(owner.redact_order(order))
    made = owner.create_webhook(f"{semel.url}/nowhere", types=["agent.paused"])
    assert owner.rotate_webhook_secret(made["webhook_id"])["secret"] != made["secret"]
    assert owner.update_webhook(made["webhook_id"], format="slack")["format"] == "slack"
    assert owner.update_service("svc_demo", amount_minor=7)["amount_minor"] == 7


def test_a_list_goes_on_where_a_search_stopped_with_an_empty_page():
    def answer(request):
        if request.url.params.get("after") == "50000":
            return httpx.Response(200, json={"data": [{"sequence": 50_001}], "has_more": False})
        return httpx.Response(200, json={"data": [], "has_more": True, "searched_to": 50_000})

    http = httpx.Client(transport=httpx.MockTransport(answer))
    with Owner("http://semel.test", "made-up-key", http_client=http) as owner:
        assert list(owner.list_events(actor="cred_1")) == [{"sequence": 50_001}]
