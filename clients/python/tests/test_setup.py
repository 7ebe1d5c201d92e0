"""The fixture starts from a setup file."""

import subprocess
import sys
from pathlib import Path

import pytest

SETUP = Path(__file__).parents[3] / "examples/setup.toml"


@pytest.mark.semel(setup=SETUP)
@pytest.mark.parametrize("_run", [1, 2])
def test_every_test_gets_the_files_ids_keys_and_rules_with_nothing_spent(semel, _run):
    assert semel.ids["envelopes.office"] == "env_00b2a5e8d271c858"
    assert (semel.keys["agent"], semel.keys["approvers.finance"]) == (
        "buyer-test-key",
        "semel_test_approver_finance",
    )
    decisions = [
        semel.quattrino.authorize_binding(amount_minor=amount, merchant="Amazon").decision
        for amount in (10_000, 10_001, 20_001)
    ]
    assert decisions == ["AUTHORIZED", "APPROVAL_REQUIRED", "DENIED"]
    office = semel.owner("GET", f"/api/v1/envelopes/{semel.ids['envelopes.office']}")
    assert office["reserved_minor"] == 10_000


def test_a_project_names_its_setup_once(tmp_path):
    (tmp_path / "team.toml").write_text('[agents.scout]\napi_key = "scout-test-key"')
    (tmp_path / "pytest.ini").write_text("[pytest]\nsemel_setup = team.toml")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_it.py").write_text(
        "def test_it(semel):\n    assert semel.env['QUATTRINO_API_KEY'] == 'scout-test-key'"
    )
    subprocess.check_call([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path / "tests")
