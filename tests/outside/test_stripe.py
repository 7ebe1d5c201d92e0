"""Stripe's own SDKs under `semel check --dialect stripe`, in front of localstripe."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).with_name("checkout")


@pytest.fixture(
    params=[[sys.executable, "checkout.py"], ["node", "checkout.mjs"]], ids=["py", "js"]
)
def check(request, start):
    """Gives the report on this SDK's checkout, with keys in the given style."""
    url = start(sys.executable, HERE / "mock.py").first_line.decode().strip()

    def run(style, *options):
        upstream = ["--upstream", f"STRIPE_API_BASE={url}", "--dialect", "stripe"]
        command = ["semel", "check", "--json", "--jobs=3", *upstream, *options, "--"]
        ran = subprocess.run([*command, *request.param, style], cwd=HERE, stdout=subprocess.PIPE)
        return json.loads(ran.stdout)

    return run


def errors(report):
    """The findings that failed each run, by its scenario."""
    failed = [run for run in report["runs"] if run["verdict"] != "pass"]
    return {
        run["scenario"]: [found for found in run["findings"] if found["severity"] != "warning"]
        for run in failed
    }


def test_a_key_from_the_order_id_passes(check):
    report = check("order_key")
    assert (report["verdict"], len(report["runs"])) == ("pass", 20), errors(report)
    assert report["runs"][-1]["write"] == "POST /v1/payment_intents/{id}/capture #1"


def test_the_recipe_for_ci_passes_it_too(check):
    report = check("order_key", "--thorough", "--strict", "--write=2")
    assert (report["verdict"], len(report["runs"])) == ("pass", 19), errors(report)
    results = {run["scenario"]: run["result"] for run in report["runs"]}
    assert results["rate_limited"] == results["stored_500"] == "gave_up_safely"


def test_the_default_key_fails_wherever_the_call_is_made_again_and_the_report_says_why(check):
    report = check("default_key", "--write=1")
    failed = ["lost_always", "cut_response", "restart"]
    assert (report["verdict"], list(errors(report))) == ("fail", failed)
    [finding] = errors(report)["restart"]
    assert finding["code"] == "duplicate_effect"
    assert "as an SDK makes up for each call that is given no key" in finding["message"]


def test_a_retry_loop_around_the_sdk_fails_once_the_sdks_own_retries_run_out(check):
    report = check("loop", "--write=1", "--only=lost_response,lost_always")
    assert (report["verdict"], list(errors(report))) == ("fail", ["lost_always"])
    assert errors(report)["lost_always"][0]["code"] == "duplicate_effect"
