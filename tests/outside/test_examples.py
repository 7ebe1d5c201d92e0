"""The whole-flow examples, where `semel check` does not reach: they pay once, and ship if paid."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

CHARGE = Path("charge-order-1001")


@dataclass
class Example:
    command: list
    amount_minor: int

    def start(self):
        return subprocess.Popen(self.command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def run(self):
        return subprocess.run(self.command, capture_output=True, text=True)

    def bind_as_an_earlier_run(self, semel):
        terms = {"amount_minor": self.amount_minor, "merchant": "Amazon"}
        return semel.quattrino.authorize_binding(**terms, idempotency_key="order-1001")


@pytest.fixture(params=["standard library", "python", "typescript"])
def example(request, root, semel):
    semel.set_policy(approval_above_minor=None)
    if request.param == "standard library":
        return Example([sys.executable, root / "examples/whole_flow.py"], 1999)
    if request.param == "python":
        return Example([sys.executable, root / "clients/python/examples/whole_flow.py"], 89_900)
    Path("node_modules").mkdir()
    Path("node_modules/semel").symlink_to(root / "clients/typescript")
    shutil.copy(root / "clients/typescript/examples/whole-flow.mjs", ".")
    return Example(["node", "whole-flow.mjs"], 89_900)


def made(semel):
    effects = semel.verdict().effects
    return [effects[kind] for kind in ("authorizations", "outcomes", "orders")]


def test_a_failed_payment_is_not_shipped(example, semel):
    semel.quattrino.record_outcome(example.bind_as_an_earlier_run(semel).authorization_id, "failed")
    assert "is not paid. The payment failed." in example.run().stderr
    assert (made(semel), CHARGE.exists()) == ([1, 1, 0], False)


def test_an_expired_authorization_is_not_paid(example, semel):
    example.bind_as_an_earlier_run(semel)
    semel.advance_clock(16 * 60)
    assert "is not paid. Do not pay." in example.run().stderr
    assert (made(semel), CHARGE.exists()) == ([1, 0, 0], False)


@pytest.mark.parametrize("ending", ["expired", "cancelled"])
def test_a_run_that_paid_and_died_is_finished_after_its_authorization_ended(example, semel, ending):
    semel.arm("before", "hold", path="/api/v1/authorizations/*/outcome")
    with example.start() as first:
        hold = semel.wait_for_hold()
        first.kill()
    semel.release(hold, "close")
    paid_at = CHARGE.stat().st_mtime_ns
    if ending == "cancelled":
        bound = example.bind_as_an_earlier_run(semel).authorization_id
        semel.owner("POST", f"/api/v1/authorizations/{bound}/cancel")
    semel.advance_clock(16 * 60)

    for _ in range(2):
        assert example.run().returncode == 0
    assert (made(semel), CHARGE.stat().st_mtime_ns) == ([1, 1, 1], paid_at)
    assert example.bind_as_an_earlier_run(semel).paid


@pytest.mark.parametrize(
    "write", ["/api/v1/authorize", "/api/v1/authorizations/*/outcome", "/v1/merchant/orders"]
)
def test_two_workers_that_meet_at_any_write_do_the_work_once(example, semel, write):
    semel.arm("before", "hold", method="POST", path=write)
    first = example.start()
    hold = semel.wait_for_hold()
    second = example.run()
    semel.release(hold)
    output, errors = first.communicate()
    assert (first.returncode, errors, second.returncode, second.stderr) == (0, b"", 0, "")
    assert (made(semel), output.decode()) == ([1, 1, 1], second.stdout)
