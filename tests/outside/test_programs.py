"""The examples and the Quattrino page's recipe under `semel check`, from installed packages."""

import json
import os
import shutil
import subprocess
import sys

import pytest

# After the imports and the two names, this is the page's text.
RECIPE = """
import time, types
from semel import Quattrino, QuattrinoError
q, order = Quattrino({options}), types.SimpleNamespace(id="1001")

key = "order-" + order.id                       # stable per unit of work
for attempt in range(3):
    try:
        auth = q.authorize_binding(amount_minor=1999, merchant="Amazon", purpose="USB-C cable", commitment="ONE_TIME",
                                   task={"max_amount_minor": 2000}, execution="external", idempotency_key=key)
        break
    except QuattrinoError as e:
        if e.code in ("idempotent_request_in_progress", "rate_limited") or e.status >= 500:
            time.sleep(2 ** attempt); continue
        raise                                      # idempotency_key_reuse etc. are programming errors
"""  # noqa: E501


def check(*command, options=()):
    """The verdict, how many runs there were, and the scenarios that did not pass."""
    arguments = ["semel", "check", "--json", "--jobs=5", *options, "--", *command]
    report = json.loads(subprocess.run(arguments, stdout=subprocess.PIPE).stdout)
    failed = [run["scenario"] for run in report["runs"] if run["verdict"] != "pass"]
    return report["verdict"], len(report["runs"]), failed


def installed(folder, requirement):
    subprocess.check_call([sys.executable, "-m", "venv", folder / "venv"])
    subprocess.check_call([folder / "venv/bin/pip", "install", "--quiet", requirement])
    return folder / "venv/bin/python"


def test_the_right_example_passes(root):
    assert check(sys.executable, root / "examples/right.py") == ("pass", 10, [])


def test_the_wrong_example_fails_wherever_a_write_commits_unheard(root):
    unheard = "gateway_error lost_response lost_twice lost_always cut_response timeout in_flight"
    failed = [*unheard.split(), "restart"]
    assert check(sys.executable, root / "examples/wrong.py") == ("fail", 10, failed)


def test_the_checkout_example_passes_once_it_is_mended_as_its_comment_says(root):
    mended = (root / "examples/checkout.py").read_text().replace("uuid.uuid4().hex[:8]", '"o-1001"')
    options = ["--upstream=PAYMENTS_URL=stub"]
    assert check(sys.executable, "-c", mended, options=options) == ("pass", 10, [])


def test_on_a_terminal_many_runs_side_by_side_draw_a_bar_and_come_to_an_end():
    pay = "curl -fs $PAY/charges -H Idempotency-Key:order-1001 -d amount=1"
    check = "semel check --upstream PAY=stub --only restart --explore 400 --jobs 10"
    on_a_terminal = ["script", "-qec", f"{check} -- sh -c '{pay}'", "/dev/null"]
    shown = subprocess.check_output(
        on_a_terminal, stdin=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}, timeout=300
    ).decode()
    assert "░" in shown
    assert "[1/" not in shown
    assert "401 of 401 runs" in shown


@pytest.mark.parametrize("options", ["", "max_retries=0"])
def test_the_recipe_passes_with_the_clients_own_retries_or_without(options):
    assert check(sys.executable, "-c", RECIPE.replace("{options}", options)) == ("pass", 10, [])


def test_a_wheel_installs_and_its_whole_flow_passes(root, tmp_path):
    package = root / "clients/python"
    subprocess.check_call([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", package])
    python = installed(tmp_path, next(tmp_path.glob("*.whl")))
    flow = package / "examples/whole_flow.py"
    assert check(python, flow, options=["--thorough", "--strict"]) == ("pass", 55, [])


def test_pip_installs_from_a_git_url(root, tmp_path, semel):
    python = installed(tmp_path, f"git+{root.as_uri()}#subdirectory=clients/python")
    subprocess.check_call([python, "-c", RECIPE.replace("{options}", "")])
    assert semel.verdict().effects["authorizations"] == 1


def test_a_tarball_installs_and_its_whole_flow_passes(root, tmp_path):
    package = root / "clients/typescript"
    subprocess.check_call(["npm", "pack", "--silent", "--pack-destination", tmp_path], cwd=package)
    (tmp_path / "package.json").write_text("{}")
    subprocess.check_call(["npm", "install", "--silent", next(tmp_path.glob("*.tgz"))])
    shutil.copy(package / "examples/whole-flow.mjs", tmp_path)
    assert check("node", "whole-flow.mjs") == ("pass", 29, [])
