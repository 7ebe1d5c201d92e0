"""The example shop under `semel check`: its Flask server, and its worker on RQ and Redis."""

import json
import subprocess

import pytest


@pytest.fixture
def check(root, offline, monkeypatch, tmp_path):
    """Gives the verdict, and the gravest finding of each scenario that did not pass."""
    monkeypatch.setenv("STRIPE_API_KEY", "sk_test_made_up")
    # Stripe's SDK makes a file in here the first time that it runs, as on a new machine.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def run(*command):
        ran = subprocess.run([*offline, *command], cwd=root / "examples/shop", capture_output=True)
        report = json.loads(ran.stdout)
        assert len(report["runs"]) > 1, report
        runs = [run for run in report["runs"] if run["verdict"] != "pass"]
        return report["verdict"], {run["scenario"]: run["findings"][0]["code"] for run in runs}

    return run


def web(version, *flags):
    return ["./check", f"web_{version}", "--json", "--jobs=4", *flags]


def worker(version, *flags):
    rq = "rq worker --url unix://$SEMEL_RUN_DIR/redis"
    program = ["--worker", rq, "--", "python3", "enqueue.py", f"jobs_{version}"]
    return ["semel", "check", "--json", "--jobs=4", *flags, "--before=./start-redis", *program]


@pytest.mark.parametrize("program", [web, worker])
def test_the_right_version_passes_every_scenario(check, program):
    assert check(*program("right", "--thorough")) == ("pass", {})


def test_each_of_the_wrong_shops_four_mistakes_is_found(check):
    found = dict.fromkeys(["restart", "lost_always", "cut_response"], "duplicate_effect")
    found |= {f"webhook_{way}": "state_differs" for way in ["early", "race", "killed", "lost"]}
    assert check(*web("wrong")) == ("fail", found)


def test_the_wrong_worker_fails_when_its_job_is_delivered_again(check):
    found = {"run_again": "duplicate_effect"}
    assert check(*worker("wrong", "--only=lost_response,run_again")) == ("fail", found)
