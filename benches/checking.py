"""What `semel check` and its proxy cost."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import urlsplit

from load import AUTHORIZE, HERE, PURCHASE
from report import Report
from subject import SEMEL, semel

REQUESTS = 5000
CAPTURE_ROUNDS = 9
RIGHT = (HERE.parent / "examples/right.py").read_text()
# With its one mistake mended, so that it passes.
CHECKOUT = (HERE.parent / "examples/checkout.py").read_text().replace("uuid.uuid4().hex", "'1001'")
# It leaves the key to the SDK, unless it is given one. It calls a host unless it is given a URL.
WITH_STRIPE = """import os, stripe
base = {"api": os.environ.get("STRIPE_URL", "https://stripe.test")}
client = stripe.StripeClient("sk_test_made_up", base_addresses=base)
client.v1.charges.create({"amount": 2450}, {"idempotency_key": os.environ.get("KEY")})"""


def check_seconds(folder: Path, source: str, *flags: str) -> tuple[float, float, int]:
    """How long a check takes, how much of that is the program's, and how many runs it makes."""
    log = Path(mkdtemp(dir=folder)) / "nanoseconds"
    timed = 'at=$(date +%s%N); trap \'echo $(($(date +%s%N) - at)) >> "$0"\' EXIT; "$@"'
    program = ["sh", "-c", timed, str(log), sys.executable, "-c", source]
    began = time.perf_counter()
    ran = subprocess.run([SEMEL, "check", *flags, "--", *program], check=True, capture_output=True)
    whole, own = time.perf_counter() - began, sum(map(int, log.read_text().split())) / 1e9
    # stderr has a numbered line for each run.
    return whole, own, sum(line.startswith(b"[") for line in ran.stderr.splitlines())


def thorough_seconds() -> float:
    """How long `--thorough --jobs 10` takes on a one-write program with a timeout of 1 s."""
    command = [str(SEMEL), "check", "--thorough", "--jobs=10", "--", sys.executable, "-c", RIGHT]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def shop_seconds() -> float:
    """How long `--thorough --jobs 4` takes on the example shop, which calls Stripe's real host."""
    offline = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "-"]
    command = [str(HERE.parent / "examples/shop/check"), "web_right", "--thorough", "--jobs=4"]
    programs = [str(Path(program).parent) for program in (SEMEL, sys.executable)]
    environment = os.environ | {"PATH": os.pathsep.join([*programs, os.environ["PATH"]])}
    began = time.perf_counter()
    subprocess.run([*offline, *command], env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def capture_added_seconds() -> float:
    """How much longer one start of a program takes with the capture and HTTPS than with neither."""

    def seconds(*flags: str) -> float:
        command = [str(SEMEL), "check", "--only=restart", *flags, "--", sys.executable, "-c"]
        began = time.perf_counter()
        environment = os.environ | {"KEY": "1001"}
        subprocess.run([*command, WITH_STRIPE], env=environment, check=True, capture_output=True)
        # The clean run starts the program once, and `restart` twice.
        return (time.perf_counter() - began) / 3

    without = ["--capture=off", "--upstream=STRIPE_URL=stub"]
    return statistics.median(seconds() - seconds(*without) for _ in range(CAPTURE_ROUNDS))


def first_failure_seconds() -> float:
    """How long a check with no flag takes to show that a wrong program has failed a run."""
    command = [str(SEMEL), "check", "--", sys.executable, "-c", WITH_STRIPE]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as check:
        has_failed = any(b"FAIL" in line for line in check.stderr or [])
        took = time.perf_counter() - began
        check.terminate()
    if not has_failed:
        raise SystemExit("a wrong program failed no run")
    return took


def proxy_added_ms() -> float:
    """How much longer the median write takes through a proxy than straight to its upstream."""
    with semel("sandbox", None) as upstream, semel("sandbox", None) as sandbox:
        proxy_url = sandbox.call("owner", "/_sandbox/upstreams", {"url": upstream.url})["proxy_url"]
        ways = [http.client.HTTPConnection(urlsplit(u).netloc) for u in (upstream.url, proxy_url)]
        # The two ways take turns, so that a slow spell hits them alike.
        pairs = [[write_ms(way, upstream.keys["agent"]) for way in ways] for _ in range(REQUESTS)]
    direct, proxied = map(statistics.median, zip(*pairs, strict=True))
    return float(proxied - direct)


def write_ms(connection: http.client.HTTPConnection, api_key: str) -> float:
    headers = {
        "Authorization": f"Bearer {api_key}",
        "Content-Type": "application/json",
        "Idempotency-Key": str(uuid.uuid4()),
    }
    body = json.dumps(PURCHASE).encode()
    began = time.perf_counter()
    connection.request("POST", AUTHORIZE, body, headers)
    answer = connection.getresponse().read()
    took = time.perf_counter() - began
    if json.loads(answer).get("decision") != "AUTHORIZED":
        raise SystemExit(f"a write was not authorized: {answer!r}")
    return took * 1000


def measure(report: Report, folder: Path) -> None:
    whole, own, _ = check_seconds(folder, RIGHT)
    report.figure("`semel check` beyond a one-write program's own time, s", whole - own)
    report.figure("`semel check` of that program, s", whole)
    report.figure("the same with `--jobs 10`, s", check_seconds(folder, RIGHT, "--jobs=10")[0])
    report.figure("the same with `--thorough --jobs 10`, s", thorough_seconds())
    whole, own, runs = check_seconds(folder, CHECKOUT, "--upstream=PAYMENTS_URL=stub")
    report.figure("`semel check --upstream` beyond a one-write program's own time, s", whole - own)
    report.figure("the same for each of its runs, ms", (whole - own) / runs * 1000)
    report.figure("`--thorough --jobs 4` of the example shop, s", shop_seconds())
    report.figure("added by the capture to a start with Stripe's SDK, s", capture_added_seconds())
    report.figure("until a wrong program's first failed run, s", first_failure_seconds())
    report.figure("added by the proxy to the median write, ms", proxy_added_ms())
