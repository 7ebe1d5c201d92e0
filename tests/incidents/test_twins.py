"""Each wrong twin fails in the scenario that names its mistake, and each right one passes all."""

import pytest

STRIPE = ["--upstream=PAY_URL=stub", "--dialect=stripe", "--jobs=10"]
CLICK = ["--", "sh", "-c", 'curl -fsS -X POST "$SEMEL_APP_URL/pay"']
BOOKS = ["--state", 'sqlite3 "$SEMEL_RUN_DIR/shop.db" "SELECT * FROM books"']

MISTAKES = {
    "redelivered_event": {("webhook_twice", "state_differs")},
    "webhook_and_return": {("webhook_race", "state_differs"), ("two_copies", "state_differs")},
    "early_event": {("webhook_early", "state_differs")},
    "own_refund": {("webhook_early", "state_differs")},
    "late_decline": {("webhook_reversed", "state_differs")},
    "lost_event": {("webhook_lost", "state_differs")},
    "crash_in_the_handler": {("webhook_killed", "state_differs")},
    "saving_fails": {("step_fails", "duplicate_effect")},
}


def arguments(twin, habit):
    program = f"python3 {twin}.py {habit}"
    if twin == "saving_fails":
        return [*STRIPE, *BOOKS, "--", *program.split()]
    recover = ["--recover", f"{program} nightly"] if twin == "lost_event" else []
    return [*STRIPE, *BOOKS, *recover, "--webhook=/webhook", "--app", program, *CLICK]


@pytest.mark.parametrize("twin", MISTAKES)
def test_a_wrong_twin_fails_where_its_mistake_is_named(semel, twin, round_):
    only = ",".join(scenario for scenario, _ in MISTAKES[twin])
    report = semel("check", "--only", only, *arguments(twin, "wrong"), status=1)
    assert report.codes() == MISTAKES[twin]


@pytest.mark.parametrize("twin", MISTAKES)
def test_a_right_twin_passes_every_scenario(semel, twin, round_):
    report = semel("check", "--thorough", *arguments(twin, "right"), status=0)
    assert report.tried() >= {scenario for scenario, _ in MISTAKES[twin]}


def check_the_layer(semel, habit, *flags, status):
    request = ["/orders", "-d", '{"amount": 1999, "number": "{{unique}}"}']
    app = ["--upstream=PAY_URL=stub", "--app", f"python3 layer.py {habit}", "--patience=2"]
    return semel("check-server", *request, *app, *flags, status=status)


@pytest.mark.parametrize(
    ("habit", "scenario", "code"),
    [
        ("stores_a_503", "dependency_fails", "error_stored"),
        ("lets_its_lock_expire", "dependency_slow", "duplicate_effect"),
    ],
)
def test_a_wrong_layer_fails_when_its_provider_does(semel, habit, scenario, code, round_):
    only = "--only=repeat,dependency_fails,dependency_slow"
    assert check_the_layer(semel, habit, only, status=1).codes() == {(scenario, code)}


def test_a_right_layer_passes_with_its_effects_counted_at_the_provider(semel, round_):
    report = check_the_layer(semel, "right", status=0)
    assert report["effects"] == "counted"
    assert report.tried() >= {"hang_up", "crash", "dependency_fails", "dependency_slow"}
