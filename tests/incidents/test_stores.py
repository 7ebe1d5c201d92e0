"""The check sees a program's steps in each kind of store, and waits for a queue."""

import pytest

STRIPE = ["--upstream=PAY_URL=stub", "--dialect=stripe"]
NEW_DATABASE = 'createdb "$SEMEL_RUN_ID"'
STORES = ["delete", "truncate", "wal", "files"]
STORES += [f"{server} {way}" for server in ["postgresql", "redis"] for way in ["tcp", "unix"]]


def job(habit, store, connect):
    store, _, way = store.partition(" ")
    if way:
        connect(way)
    program = f"python3 stores.py {habit} {store}"
    before = f"{NEW_DATABASE if store == 'postgresql' else 'true'} && {program} create"
    return ["--jobs=4", "--before", before, "--state", f"{program} state", "--", *program.split()]


@pytest.mark.parametrize("store", STORES)
def test_work_that_is_marked_before_it_is_booked_is_lost_at_the_second_step(semel, store, connect):
    report = semel("check", *job("wrong", store, connect), status=1)
    # Redis's client sends a command again by itself after a cut connection.
    assert report.codes() | {("step_fails", "state_differs")} == {
        ("killed_after", "state_differs"),
        ("step_fails", "state_differs"),
    }
    assert "redis" in store or len(report.codes()) == 2
    killed = [run["verdict"] for run in report["runs"] if run["scenario"] == "killed_after"]
    assert killed[:2] == ["pass", "fail"]


@pytest.mark.parametrize("store", STORES)
def test_work_that_is_marked_and_booked_at_once_passes(semel, store, connect):
    report = semel("check", *job("right", store, connect), status=0)
    assert report.tried() == {"two_copies", "killed_after", "step_fails", "run_again"}


@pytest.mark.parametrize("habit", ["right", "wrong"])
def test_a_django_shop_on_postgresql(semel, connect, habit):
    connect("tcp")
    program = f"python3 django_shop.py {habit}"
    report = semel(
        *["check", *STRIPE, "--jobs=4", "--webhook=/webhook", "--app", program],
        "--only=webhook_twice,webhook_race,webhook_early,webhook_killed,step_fails",
        *["--before", f"{NEW_DATABASE} && {program} migrate"],
        *["--state", 'psql -Atc "SELECT balance FROM shop_account" "$SEMEL_RUN_ID"'],
        *["--", "sh", "-c", 'curl -fsS -X POST "$SEMEL_APP_URL/pay"'],
        status=0 if habit == "right" else 1,
    )
    failed = ["webhook_race", "webhook_killed", "step_fails"] if habit == "wrong" else []
    assert report.codes() == {(scenario, "state_differs") for scenario in failed}
    steps = {run["step"]["what"] for run in report["runs"] if "step" in run}
    assert steps >= {"sends INSERT INTO shop_event", "sends UPDATE shop_account"}


def celery(habit, *flags):
    program = f"python3 celery_task.py {habit}"
    return ["check", *STRIPE, *flags, "--worker", f"{program} work", "--", *program.split()]


def test_a_celery_task_whose_key_is_its_id_passes_a_kill_of_its_worker(semel, connect):
    connect("tcp")
    only = "--only=restart,killed_early,killed_after"
    report = semel(*celery("right", only, "--strict", "--jobs=3"), status=0)
    assert report.tried() == {"restart", "killed_early", "killed_after"}


def test_a_queue_that_loses_the_job_is_named_beside_the_second_charge(semel, connect):
    connect("tcp")
    [run] = semel(*celery("wrong", "--only=restart", "--patience=3"), status=1)["runs"]
    assert {finding["code"] for finding in run["findings"]} >= {"duplicate_effect", "job_lost"}
