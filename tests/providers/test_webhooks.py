"""The stubs' events, as providers' own SDKs receive them."""

import shlex
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RUNTIMES = {"python": (sys.executable, "py"), "node": ("node", "mjs")}
EVENTS = {
    "stripe": "payment_intent.succeeded",
    "square": "payment.created",
    "adyen": "AUTHORISATION",
    "gocardless": "payments.confirmed",
    "razorpay": "refund.processed",
    "resend": "email.sent",
}
QUICK = [("adyen", "python"), ("square", "node"), ("gocardless", "node"), ("resend", "python")]


@pytest.mark.parametrize(
    ("provider", "language"),
    [
        pytest.param(
            provider, language, marks=[pytest.mark.quick] * ((provider, language) in QUICK)
        )
        for provider in EVENTS
        for language in RUNTIMES
    ],
)
def test_an_sdk_verifies_the_signature(check, provider, language):
    runtime, ending = RUNTIMES[language]
    app = shlex.join([runtime, str(HERE / f"clients/webhooks.{ending}"), provider])
    report = check(
        *["--only=webhook_twice", "--settle=0.3", "--webhook=/webhook", "--app", app],
        *["--state", 'sort -u "$SEMEL_RUN_DIR/events"'],
        *["--", sys.executable, HERE / "clients/sdks.py", provider, "right"],
        status=0,
    )
    assert f"verified {EVENTS[provider]}." in report
    assert "under any secret" not in report


@pytest.mark.parametrize("habit", ["right", pytest.param("wrong", marks=pytest.mark.quick)])
def test_a_customer_pays_on_stripes_own_page_and_is_sent_back(check, habit):
    app = shlex.join([sys.executable, str(HERE / "apps/hosted_page.py"), habit])
    report = check(
        *["--skip=timeout", "--jobs=3", "--webhook=/webhook", "--app", app],
        *["--state", 'sqlite3 "$SEMEL_RUN_DIR/shop.db" "SELECT * FROM books"'],
        *["--", "sh", "-c", 'curl -fsSL "$SEMEL_APP_URL/buy"'],
        status=0 if habit == "right" else 1,
    )
    assert "--state printed: {id}|order-1001" in report
    assert ("FAIL webhook_race" in report) == (habit == "wrong")
