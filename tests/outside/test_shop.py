"""The example shop under `semel check`: its Flask server, and its worker on RQ and Redis."""

import json
import subprocess

import pytest


@pytest.fixture
def check(root):
    """Gives the verdict, and the findings that did not pass, by scenario and write."""

    def run(*arguments):
        command = ["semel", "check", "--json", "--jobs=6", "--upstream=PAYMENTS_URL=stub"]
        ran = subprocess.run(
            [*command, *arguments], cwd=root / "examples/shop", capture_output=True
        )
        report = json.loads(ran.stdout)
        assert len(report["runs"]) > 1, report
        return report["verdict"], {
            (run["scenario"], run["write"]): run["findings"][0]["code"]
            for run in report["runs"]
            if run["verdict"] != "pass"
        }

    return run


def web(version):
    app = f"flask --app web_{version} run --port $PORT"
    click = 'curl -fsS -X POST "$SEMEL_APP_URL/orders/1001/pay"'
    return ["--before", "python3 subscribe.py", "--app", app, "--", "sh", "-c", click]


def worker(version):
    rq = "rq worker --url unix://$SEMEL_RUN_DIR/redis"
    enqueue = ["python3", "enqueue.py", f"jobs_{version}"]
    return ["--before", "./start-redis", "--worker", rq, "--", *enqueue]


@pytest.mark.parametrize("program", [web, worker])
def test_the_right_version_passes_every_scenario(check, program):
    assert check("--thorough", *program("right")) == ("pass", {})


def test_the_wrong_shop_fails_at_a_crash_a_double_click_and_a_repeated_webhook(check):
    only = "--only=lost_response,restart,two_copies,run_again,webhook_twice"
    failed = [
        ("restart", "POST /v1/charges #1"),
        ("two_copies", "POST /v1/charges #1"),
        ("webhook_twice", None),
    ]
    found = dict.fromkeys(failed, "duplicate_effect")
    assert check(only, "--write=1", *web("wrong")) == ("fail", found)


def test_the_wrong_worker_fails_when_its_job_is_delivered_again(check):
    found = {("run_again", None): "duplicate_effect"}
    assert check("--only=lost_response,run_again", *worker("wrong")) == ("fail", found)
