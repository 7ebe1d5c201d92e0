"""The check on applications that others wrote. The manual tells what their sources show."""

import os
import shlex
import subprocess
from pathlib import Path

APPS = Path(__file__).with_name("apps")
DJANGO, PRETIX = (
    Path(os.environ["ENVIRONMENTS"], name, "bin/python") for name in ["django", "pretix"]
)


def test_django_payments_can_refund_twice_and_can_book_a_refund_that_was_never_made(check):
    report = check("--", DJANGO, APPS / "with_django_payments.py", status=1)
    assert "write 4: POST /v1/payments/sale/{id}/refund #1 at api.sandbox.paypal.com" in report
    assert "duplicate_effect: POST /v1/payments/sale/{id}/refund at" in report
    assert "lost_work: The program did not leave POST /v1/payments/sale/{id}/refund" in report


def test_dj_stripe_charges_once_under_a_key_and_can_refund_twice(check, tmp_path):
    program = [DJANGO, APPS / "with_dj_stripe.py"]
    subprocess.check_call([*program, "migrate"], cwd=tmp_path)
    # Its timeout is that of Stripe's SDK, 80 s, and it has no setting for that.
    report = check("--skip=timeout", "--", *program, "charge", status=0)
    assert "write 2: POST /v1/charges #1 at api.stripe.com" in report
    report = check("--write=3", "--", *program, "refund", status=1)
    assert "duplicate_effect: POST /v1/refunds at api.stripe.com took effect twice" in report


def test_dj_stripe_handles_an_event_once_and_signals_each_delivery(check, tmp_path, monkeypatch):
    monkeypatch.setenv("ENDPOINT", endpoint := "00000000-0000-4000-8000-000000000001")
    monkeypatch.setenv("SEMEL_WEBHOOK_SECRET", "whsec_madeup")
    program = [str(DJANGO), str(APPS / "dj_stripe_webhook.py")]
    subprocess.check_call([*program, "migrate"], cwd=tmp_path)
    pay = f"""curl -fsS https://api.stripe.com/v1/payment_intents -u sk_test_{"madeup" * 4}: \
        -d amount=2450 -d currency=usd -d confirm=true -d payment_method=pm_card_visa"""
    flags = [
        *["--before", "cp shop.db $SEMEL_RUN_DIR", f"--webhook=/stripe/webhook/{endpoint}/"],
        *["--state", 'sqlite3 $SEMEL_RUN_DIR/shop.db "SELECT * FROM credits"', "--jobs=2"],
    ]
    ways = "webhook_twice,webhook_race,webhook_early,webhook_reversed,webhook_killed"
    for place, only, status in [("receiver", ways, 0), ("signal", "webhook_twice", 1)]:
        app = ["--app", shlex.join([*program, place]), "--only", only]
        report = check(*flags, *app, "--", "sh", "-c", pay, status=status)
        assert ("clean run: + {id}" in report) == (place == "signal")


def test_pretix_refunds_twice_if_its_staff_try_a_failed_refund_again(check, tmp_path):
    def pretix(*arguments, **options):
        environment = os.environ | {"DATA_DIR": str(tmp_path / "data")}
        subprocess.run([PRETIX, "-m", "pretix", *arguments], env=environment, check=True, **options)

    pretix("migrate", "--verbosity=0")
    pretix("shell", "-c", (APPS / "pretix_fixture.py").read_text())
    app = f"""DATA_DIR=$SEMEL_RUN_DIR/data PRETIX_PRETIX_URL=$SEMEL_APP_URL \
        {shlex.quote(str(PRETIX))} -m gunicorn pretix.wsgi --preload --bind 127.0.0.1:$PORT"""
    refund = """curl -fsS -H 'Authorization: Token made-up-token' --json '{"amount": "5.00"}' \
        $SEMEL_APP_URL/api/v1/organizers/shop/events/show/orders/ABC12/payments/1/refund/"""
    flags = ["--before", "cp -r data $SEMEL_RUN_DIR", "--app", app]
    report = check(*flags, "--", "sh", "-c", refund, status=1)
    assert "duplicate_effect: POST /v1/refunds at api.stripe.com took effect twice" in report
    assert "FAIL restart, on write 1" in report
