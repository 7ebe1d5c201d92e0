"""Java's HttpClient offers an upgrade to HTTP/2 with every request to an http:// URL."""

import subprocess
from pathlib import Path

import pytest


@pytest.mark.semel(rate_limit_per_minute=None)
@pytest.mark.parametrize("api", ["semel's own", "an upstream"])
def test_with_no_fault_armed_no_post_fails(semel, api):
    url = semel.url if api == "semel's own" else semel.add_upstream("stub")
    program = Path(__file__).with_name("Posts.java")
    statuses = subprocess.check_output(["java", program, f"{url}/api/v1/authorize"], text=True)
    assert statuses == "[200]\n"
