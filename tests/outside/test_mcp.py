"""`semel mcp`, driven by the official MCP client."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from semel import Owner

from mcp import Client, StdioServerParameters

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
        "report_outcome cancel_purchase get_budget"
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
    "other", [{"amount_minor": 2999}, {"merchant": "Dell"}, {"recurring": {"max_occurrences": 2}}]
)
def test_another_sale_is_told_what_the_work_id_was_used_for(tools, owner, other):
    tools.authorize_purchase(**CABLE)
    told = tools.authorize_purchase(**CABLE | other)
    assert (told["error"], told["may_pay"]) == ("work_id_used", False)
    assert 'already used for 19.99 USD at "Amazon"' in told["next_step"]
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
    fourth = tools.authorize_purchase(**CABLE)
    assert fourth["may_pay"]
    assert "expired unreported" in fourth["next_step"]
    assert statuses(owner) == ["cancelled", "consumed", "expired", "active"]
    # It turns out that the third attempt was paid.
    tools.report_outcome(**of(expired), status="succeeded")
    for state in (tools.authorize_purchase(**CABLE), tools.wait_for_approval(**of(fourth))):
        assert (of(state), state["may_pay"]) == (of(expired), False)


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
    assert tools.authorize_purchase(**LAPTOP)["reasons"][0]["code"] == "rejected_by_owner"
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


def test_stdout_has_only_protocol_and_the_end_of_stdin_ends_it(semel):
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "get_budget"}},
        {"id": 3, "method": "tools/call", "params": {"name": "approve"}},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    env = os.environ | {"RUST_LOG": "trace"}
    ran = subprocess.run(["semel", "mcp"], input=lines, env=env, capture_output=True, text=True)
    answers = {answer["id"]: answer for answer in map(json.loads, ran.stdout.splitlines())}
    assert (ran.returncode, sorted(answers), "error" in answers[3]) == (0, [1, 2, 3], True)
    unset = subprocess.run(
        ["semel", "mcp"], env=env | {"QUATTRINO_API_KEY": ""}, capture_output=True
    )
    assert (unset.returncode, unset.stdout, unset.stderr) == (
        1,
        b"",
        b"semel: set QUATTRINO_API_KEY\n",
    )


def test_a_scripted_agent_passes_the_thorough_check(root):
    agent = [sys.executable, root / "examples/mcp_agent.py"]
    ran = subprocess.run(
        ["semel", "check", "--thorough", "--jobs", "6", "--", *agent],
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout
    assert re.search(r"^PASS: (\d\d) of \1 runs", ran.stdout, re.MULTILINE), ran.stdout
