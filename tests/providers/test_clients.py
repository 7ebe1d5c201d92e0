"""The check, with no flag, on providers' own SDKs and on the clients of other languages."""

import os
import subprocess
import sys
from pathlib import Path

import certifi
import pytest

CLIENTS = Path(__file__).with_name("clients")
EXAMPLES = Path(__file__).parents[2] / "examples"
SDKS = {"python": [sys.executable, CLIENTS / "sdks.py"], "node": ["node", CLIENTS / "sdks.mjs"]}
HOSTS = {
    "stripe": "api.stripe.com",
    "stripe_v2": "api.stripe.com",
    "paypal": "api-m.sandbox.paypal.com",
    "square": "connect.squareupsandbox.com",
    "adyen": "checkout-test.adyen.com",
    "gocardless": "api-sandbox.gocardless.com",
    "mollie": "api.mollie.com",
    "razorpay": "api.razorpay.com",
    "resend": "api.resend.com",
}
# Stripe's SDK for Python brings its own authorities in a file, and Mollie's for Node in its code.
QUICK = ["stripe python right", "mollie node wrong", "gocardless python right", "paypal node wrong"]


def programs():
    for provider in HOSTS:
        for language in SDKS:
            for habit in ["right", "wrong"]:
                name = f"{provider} {language} {habit}"
                if name != "razorpay node right":
                    yield pytest.param(*name.split(), marks=[pytest.mark.quick] * (name in QUICK))


def judge(check, habit, *arguments):
    report = check(*arguments, status=0 if habit == "right" else 1)
    if habit == "wrong":
        assert "FAIL restart, on write" in report
        assert "duplicate_effect: " in report
    return report


@pytest.mark.parametrize(("provider", "language", "habit"), list(programs()))
def test_an_sdk_as_it_is(check, provider, language, habit):
    report = judge(check, habit, "--", *SDKS[language], provider, habit)
    assert f"{HOSTS[provider]} was played as the dialect {provider.removesuffix('_v2')}." in report


def curl(_):
    return ["sh", CLIENTS / "pay.sh"]


def php(_):
    return ["php", CLIENTS / "pay.php", certifi.where()]


def java(folder):
    subprocess.check_call(["javac", "-d", folder, CLIENTS / "Pay.java"])
    return ["java", "-cp", folder, "Pay"]


def go(folder):
    build = ["go", "build", "-o", folder / "pay", CLIENTS / "pay.go"]
    subprocess.check_call(build, env=os.environ | {"CGO_ENABLED": "0"})
    return [folder / "pay"]


@pytest.mark.parametrize("habit", ["right", "wrong"])
@pytest.mark.parametrize("client", [pytest.param(curl, marks=pytest.mark.quick), php, java, go])
def test_a_client_in_another_language(check, tmp_path, client, habit):
    judge(check, habit, "--", *client(tmp_path), "order-1001" if habit == "right" else "")


@pytest.mark.parametrize("habit", [pytest.param("right", marks=pytest.mark.quick), "wrong"])
def test_a_ninth_provider_in_a_users_config(check, habit):
    # This SDK has no timeout.
    flags = ["--config", EXAMPLES / "checkout-com.toml", "--skip", "timeout"]
    report = judge(check, habit, *flags, "--", *SDKS["python"], "checkout_com", habit)
    assert "shop1001.api.sandbox.checkout.com was played as the config says." in report


@pytest.mark.quick
def test_boto3_retries_a_fault_since_that_is_in_xml(check, tmp_path):
    (tmp_path / "semel.toml").write_text("""
        [[upstream."sns.eu-west-1.amazonaws.com".routes]]
        on = "POST /"
        answer.media_type = "text/xml"
        answer.body = '''<PublishResponse><PublishResult><MessageId>{{uuid}}</MessageId>
            </PublishResult></PublishResponse>'''
    """)
    flags = ["--config=semel.toml", "--require-retry", "--only=unavailable,rate_limited"]
    check(*flags, "--", *SDKS["python"], "amazon", "right", status=0)


@pytest.mark.quick
def test_the_curl_on_delivrs_page_runs_as_it_stands(check, tmp_path):
    (tmp_path / "order.json").write_text('{"externalRef": "order-1001"}')
    command = """DELIVR_API_KEY=any-key-at-all
    curl -X POST https://driver-staging-api.delivr.no/v1/merchant/orders \
      -H "Authorization: Bearer $DELIVR_API_KEY" \
      -H "Idempotency-Key: 0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42" \
      -H "Content-Type: application/json" \
      -d @order.json"""
    retrying = f"{command} -fsS -m 2 --retry 4 --retry-all-errors --retry-delay 1 -o answer.json"
    report = check("--only=restart", "--", "sh", "-c", command, status=0)
    assert "driver-staging-api.delivr.no was played by semel's own API." in report
    assert "write 1: POST /v1/merchant/orders #1" in report
    assert "10 of 10 runs" in check("--", "sh", "-c", retrying, status=0)


@pytest.mark.quick
@pytest.mark.parametrize(
    "look_up",
    [
        "import dns.resolver; address = dns.resolver.resolve('pay.test')[0].address",
        "import dns.resolver; address = dns.resolver.resolve('pay.test', tcp=True)[0].address",
        "import aiodns, asyncio\n"
        "async def ask(): return await aiodns.DNSResolver().getaddrinfo('pay.test')\n"
        "address = asyncio.run(ask()).nodes[0].addr[0].decode()",
    ],
    ids=["dnspython", "over-tcp", "c-ares"],
)
def test_a_resolver_that_checks_who_has_answered(check, look_up):
    pay = (
        "import requests; requests.post(f'http://{address}/charges', headers={'Host': 'pay.test'})"
    )
    report = check("--only=restart", "--", sys.executable, "-c", f"{look_up}\n{pay}", status=1)
    assert "POST /charges at pay.test took effect twice" in report
