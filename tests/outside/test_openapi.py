"""schemathesis sends each route what the document allows and forbids, under a key of its role."""

import subprocess

import httpx
import pytest

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]

LEFT_OUT = {
    "stream_events": "It never ends.",
    "make_webhook": "The sandbox would post to whatever URL was generated.",
    "revoke_key": "It would end the run's own access.",
    "remove_organization": "It would end the run's own access.",
}

# Left alone, a generated wait would take most of the run.
CONFIG = '[parameters]\n"query.wait" = 0\n'


@pytest.mark.semel(rate_limit_per_minute=None)
@pytest.mark.parametrize("role", ["agent", "merchant", "owner", "admin"])
def test_no_answer_is_a_5xx_or_differs_from_the_document(semel, role, tmp_path):
    paths = httpx.get(f"{semel.url}/openapi.json").json()["paths"]
    roles = {op["operationId"]: op["x-roles"] for ops in paths.values() for op in ops.values()}
    assert LEFT_OUT.keys() <= roles.keys()
    wanted = [name for name in roles.keys() - LEFT_OUT if role in (roles[name] or ["admin"])]
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [
        *("schemathesis", "run", f"{semel.url}/openapi.json", "--seed=1", "--max-examples=50"),
        f"--checks={','.join(CHECKS)}",
        f"--header=Authorization: Bearer {semel.keys.get(role, 'semel_test_admin')}",
        *(f"--include-operation-id={name}" for name in wanted),
    ]
    subprocess.run(command, check=True, timeout=600)
