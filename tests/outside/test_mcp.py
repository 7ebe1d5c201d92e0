"""`semel mcp`, driven by the official MCP client."""

import hashlib
import json
import re
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from semel import Owner

CABLE = {"work_id": "order-1001", "amount_minor": 1999, "merchant": "Amazon"}
LAPTOP = CABLE | {"amount_minor": 90_000}


class Tools:
    """Each tool is a method that gives its `structuredContent`."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def listed(self):
        return self._portal.call(self._client.list_tools).tools

    def __getattr__(self, tool):
        def call(**arguments):
            result = self._portal.call(self._client.call_tool, tool, arguments)
            state = result.structured_content
            assert result.content[0].text == state["next_step"]
            assert result.is_error == ("error" in state)
            assert state.get("may_pay", False) == bool(re.search(r"\bPay\b", state["next_step"]))
            return state

        return call


@pytest.fixture
def connect(semel):
    with start_blocking_portal() as portal, ExitStack() as clients:

        def start(mode="auto", **variables):
            server = StdioServerParameters(command="semel", args=["mcp"], env=semel.env | variables)
            client = portal.wrap_async_context_manager(Client(server, mode=mode))
            return Tools(portal, clients.enter_context(client))

        yield start


@pytest.fixture
def tools(connect):
    return connect()


@pytest.fixture
def owner(semel):
    with Owner() as owner:
        yield owner


def statuses(owner):
    return [made.status for made in owner.list_authorizations()][::-1]


def of(state):
    return {"authorization_id": state["authorization_id"]}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_every_tool_in_one_purchase(connect, owner, mode):
    tools = connect(mode)
    listed = {tool.name: tool.input_schema for tool in tools.listed()}
    assert " ".join(listed) == (
        "check_purchase authorize_purchase wait_for_approval "
        "report_outcome cancel_purchase get_budget list_purchases"
    )
    assert listed["authorize_purchase"]["required"] == ["work_id"]
    checked = tools.check_purchase(amount_minor=90_000, merchant="Amazon")
    assert (checked["decision"], checked["may_pay"]) == ("APPROVAL_REQUIRED", False)
    held = tools.authorize_purchase(**LAPTOP)
    assert tools.wait_for_approval(**of(held), timeout_seconds=0)["status"] == "pending_approval"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tools.wait_for_approval, **of(held))
        assert tools.get_budget()["available_minor"] == 1_000_000
        owner.approve(held["authorization_id"])
        assert waiting.result()["may_pay"]
    assert tools.report_outcome(**of(held), status="succeeded", amount_minor=80_000)["paid"]
    other = tools.authorize_purchase(**CABLE | {"work_id": "order-1002"})
    assert tools.cancel_purchase(**of(other))["status"] == "cancelled"
    assert tools.cancel_purchase(**of(held))["error"] == "authorization_not_active"
    envelope = owner.create_budget("envelope", "Office", 500)["envelope_id"]
    budget = tools.get_budget()
    assert budget["available_minor"] == 920_000
    assert [(b["envelope_id"], b["available_minor"]) for b in budget["budgets"]] == [
        (envelope, 500)
    ]


def test_one_work_id_binds_once_however_it_is_worded_and_whoever_races(connect, owner, semel):
    servers = [connect(), connect()]
    # The others find the first one's key taken, and its purchase not yet made.
    semel.arm("in_flight", "delay", delay_ms=200, method="POST")

    def ask(n):
        worded = {"purpose": f"Try {n}", "idempotency_key": f"made-up-{n}", "merchant": "amazon "}
        return servers[n % 2].authorize_purchase(**CABLE | worded)

    with ThreadPoolExecutor(8) as pool:
        states = list(pool.map(ask, range(8)))
    assert all(state["may_pay"] and of(state) == of(states[0]) for state in states)
    assert statuses(owner) == ["active"]


def test_a_key_is_derived_in_the_same_way_for_ever(tools, owner):
    made = owner.get_authorization(**of(tools.authorize_purchase(**CABLE)))
    assert made.idempotency_key == "mcp-50ac93f41009bb5828fbeb9b39ca5129-1"
    assert made.attributes == {"work_id": "order-1001"}


@pytest.mark.parametrize(
    "other",
    [{"amount_minor": 2999}, {"merchant": "Amazon Inc."}, {"recurring": {"max_occurrences": 2}}],
)
def test_another_sale_is_told_what_the_work_id_was_used_for(tools, owner, other):
    tools.authorize_purchase(**CABLE)
    told = tools.authorize_purchase(**CABLE | other)
    assert (told["error"], told["may_pay"]) == ("work_id_used", False)
    assert 'already used for 19.99 USD at "Amazon"' in told["next_step"]
    assert "cancel_purchase" not in told["next_step"]
    assert statuses(owner) == ["active"]


def test_what_was_paid_never_says_pay_even_after_a_full_refund(tools, owner):
    bound = of(tools.authorize_purchase(**CABLE))
    report = bound | {"status": "succeeded", "reference": "ch_1"}
    states = [tools.report_outcome(**report), tools.report_outcome(**report)]
    owner.refund(**bound, amount_minor=1999, idempotency_key="credit-note-7")
    states += [tools.authorize_purchase(**CABLE), tools.wait_for_approval(**bound)]
    for state in states:
        assert (state["paid"], state.get("error")) == (True, None)
        assert "pay" not in state["next_step"].lower()
    assert (
        tools.report_outcome(**report | {"reference": "ch_2"})["error"]
        == "outcome_already_recorded"
    )
    assert statuses(owner) == ["consumed"]


def test_a_new_attempt_follows_one_that_ended_with_nothing_spent(semel, tools, owner):
    tools.cancel_purchase(**of(tools.authorize_purchase(**CABLE)))
    tools.report_outcome(
        **of(tools.authorize_purchase(**CABLE | {"amount_minor": 5})), status="failed"
    )
    expired = tools.authorize_purchase(**CABLE)
    semel.advance_clock(900)
    tools.cancel_purchase(work_id="order-1001")
    fourth = tools.authorize_purchase(**CABLE)
    assert fourth["may_pay"]
    assert statuses(owner) == ["cancelled", "consumed", "expired", "active"]
    # It turns out that the third attempt was paid, and the model reports that on both.
    for attempt in (expired, fourth):
        assert tools.report_outcome(**of(attempt), status="succeeded", reference="ch_1")["paid"]
    assert owner.get_usage(semel.agent_id)["spent_minor"] == 1999
    for state in (tools.authorize_purchase(**CABLE), tools.wait_for_approval(**of(fourth))):
        assert (of(state), state["may_pay"]) == (of(expired), False)


@pytest.mark.parametrize("ending", ["expiry", "owner's cancel", "revocation"])
def test_what_may_have_been_paid_is_not_to_be_paid_and_is_found_again(semel, tools, owner, ending):
    task = owner.create_budget("task", "Cables", 5000)["task_id"]
    first = tools.authorize_purchase(**CABLE, task_id=task)
    waiting = tools.authorize_purchase(**LAPTOP | {"work_id": "order-1002"})
    {
        "expiry": lambda: semel.advance_clock(900),
        "owner's cancel": lambda: owner.cancel(**of(first)),
        "revocation": lambda: owner.revoke_budget(task),
    }[ending]()
    for again in (CABLE, CABLE | {"amount_minor": 5}):
        state = tools.authorize_purchase(**again)
        assert (state["may_pay"], state["unreported"]) == (False, True)
        assert first["payment_key"] in state["next_step"]
    listed = tools.list_purchases()["purchases"]
    assert [(each["work_id"], of(each)) for each in listed] == [
        ("order-1002", of(waiting)),
        ("order-1001", of(first)),
    ]
    assert tools.report_outcome(work_id="order-1001", status="succeeded")["spent_minor"] == 1999
    assert len(tools.list_purchases()["purchases"]) == 1
    assert tools.report_outcome(work_id="order-9", status="succeeded")["error"] == "not_found"


def test_a_work_id_is_the_same_in_any_case_and_spacing(tools, owner):
    paid = tools.authorize_purchase(**CABLE | {"work_id": "Order-1001"})
    tools.report_outcome(**of(paid), status="succeeded")
    for work_id in ("ORDER-1001", " order-1001\u200b"):
        assert tools.authorize_purchase(**CABLE | {"work_id": work_id})["paid"]
    assert statuses(owner) == ["consumed"]


def test_work_from_before_format_3_is_found_as_it_was_spelt(semel, tools):
    key = f"mcp-{hashlib.sha256(b'Order-7').hexdigest()[:32]}-1"
    sale = {"amount_minor": 1999, "merchant": "Amazon"}
    old = semel.quattrino.authorize_binding(**sale, idempotency_key=key)
    semel.quattrino.record_outcome(old.authorization_id, "succeeded")
    assert tools.authorize_purchase(**sale, work_id="Order-7")["paid"]


@pytest.mark.semel(
    policy={"fulfillment_countries": ["NO"], "blocked_actions": ["transfer"], "disclosures": []}
)
@pytest.mark.parametrize(
    "blocked",
    [{"fulfillment": {"country": "KP"}}, {"action_type": "transfer"}, {"disclosures": ["ssn"]}],
)
def test_a_repeat_is_not_to_be_paid_on_terms_that_no_decision_has_seen(tools, blocked):
    home = CABLE | {"fulfillment": {"country": "NO"}}
    assert tools.authorize_purchase(**home)["may_pay"]
    state = tools.authorize_purchase(**home | blocked)
    assert (state.get("error"), state["may_pay"]) == ("work_id_used", False)
    assert tools.authorize_purchase(work_id="order-1001")["may_pay"]


def test_the_payment_key_is_a_uuid_that_changes_only_after_a_failed_payment(connect, tools):
    def key(work_id="order-1001"):
        return connect().authorize_purchase(**CABLE | {"work_id": work_id})["payment_key"]

    first = key()
    assert str(uuid.UUID(first)) == first == key() != key("order-1002")
    tools.cancel_purchase(work_id="order-1001")
    assert key() == first
    tools.report_outcome(work_id="order-1001", status="failed")
    assert first != key() == key()


def test_an_active_budget_is_shown_behind_many_revoked_ones(tools, owner):
    active = owner.create_budget("task", "Live", 5)["task_id"]
    for _ in range(101):
        owner.revoke_budget(owner.create_budget("task", "Done", 5)["task_id"])
    assert [budget["task_id"] for budget in tools.get_budget()["budgets"]] == [active]


@pytest.mark.semel(policy={"on_expiry": "charge"})
def test_no_new_attempt_follows_one_whose_money_counts_as_spent(tools, owner):
    tools.cancel_purchase(**of(tools.authorize_purchase(**CABLE)))
    assert "counted as spent" in tools.authorize_purchase(**CABLE)["next_step"]
    assert statuses(owner) == ["cancelled"]


def test_a_denial_is_retried_only_once_a_rule_has_changed_and_a_rejection_never(
    semel, tools, owner
):
    owner.pause_agent(semel.agent_id)
    for purpose in ("A laptop", "An urgent laptop"):
        assert tools.authorize_purchase(**LAPTOP, purpose=purpose)["status"] == "denied"
    owner.resume_agent(semel.agent_id)
    owner.reject(**of(tools.authorize_purchase(**LAPTOP)))
    for again in (LAPTOP, CABLE):
        assert tools.authorize_purchase(**again)["reasons"][0]["code"] == "rejected_by_owner"
    assert statuses(owner) == ["denied", "denied"]


@pytest.mark.semel(policy={"required_terms": ["attributes.cost_center"]})
def test_a_question_is_asked_once_and_answered_by_the_agent_or_a_person(tools, owner):
    asked = tools.authorize_purchase(**CABLE)
    assert of(tools.authorize_purchase(**CABLE, purpose="Again")) == of(asked)
    assert tools.authorize_purchase(**CABLE, attributes={"cost_center": "IT"})["may_pay"]
    other = CABLE | {"work_id": "order-1002"}
    owner.answer(**of(tools.authorize_purchase(**other)), attributes={"cost_center": "HR"})
    bound = owner.get_authorization(**of(tools.authorize_purchase(**other, purpose="Reworded")))
    assert bound.attributes["cost_center"] == "HR"
    assert statuses(owner) == ["cancelled", "active", "answered", "active"]


def test_another_agent_cannot_bind_the_same_work(connect, tools, owner):
    tools.authorize_purchase(**CABLE)
    other = connect(QUATTRINO_API_KEY=owner.create_agent("Other")["api_key"])
    assert "another agent" in other.authorize_purchase(**CABLE)["next_step"]
    assert statuses(owner) == ["active"]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"work_id": " "}, "work_id"),
        ({"amount_minor": 19.99}, "amount_minor"),
        ({"envelop_id": "x"}, "envelop_id"),
        ({"mode": "dry_run"}, "mode"),
    ],
)
def test_a_wrong_argument_is_named(tools, owner, wrong, named):
    assert tools.authorize_purchase(**CABLE | wrong)["next_step"].startswith(named)
    assert statuses(owner) == []


def test_a_server_that_is_down_and_a_wrong_key_are_errors_to_act_on(semel, connect, free_address):
    for variables, advice in [
        ({"QUATTRINO_BASE_URL": f"http://{free_address()}"}, "check that semel is running"),
        ({"QUATTRINO_API_KEY": "wrong-secret"}, "set QUATTRINO_API_KEY"),
        ({"QUATTRINO_API_KEY": semel.keys["owner"]}, "set QUATTRINO_API_KEY"),
    ]:
        state = connect(**variables).authorize_purchase(**CABLE)
        assert advice in state["next_step"]
        assert "wrong-secret" not in json.dumps(state)


def test_a_scripted_agent_passes_the_thorough_check(root):
    agent = [sys.executable, root / "examples/mcp_agent.py"]
    ran = subprocess.run(
        ["semel", "check", "--thorough", "--jobs", "6", "--", *agent],
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout
    assert re.search(r"^PASS: (\d\d) of \1 runs", ran.stdout, re.MULTILINE), ran.stdout
