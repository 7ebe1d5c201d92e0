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
