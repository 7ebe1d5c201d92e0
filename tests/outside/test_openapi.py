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
    "add_upstream": "A few generated URLs would use up the organization's upstreams.",
    "forget_all_activity": "It would take away what the other operations act on.",
    "remove_organization": "It would end the run's own access.",
}


def real_id(semel, name, path):
    """Makes something that the operation can act on, so that it has more than a 404 to show."""

    def owner(kind, **body):
        return semel.owner("POST", f"/api/v1/{kind}", body)

    budget = {"name": "Office", "amount_minor": 5000}
    match path.split("/{id}")[0].rsplit("/", 1)[1]:
        case "authorizations":
            amount = 60_000 if name in ("approve", "reject") else 1999
            merchant = None if name == "answer" else "Amazon"
            bound = semel.quattrino.authorize_binding(amount_minor=amount, merchant=merchant)
            if name in ("reconcile", "refund"):
                semel.quattrino.record_outcome(bound.authorization_id, "succeeded")
            return bound.authorization_id
        case "orders":
            return semel.delivr.create_order(dropoff={}).order_id
        case "quotes":
            return semel.delivr.create_quote().quote_id
        case "services":
            return "svc_demo"
        case "agents":
            return owner("agents", name="Buyer")["agent_id"]
        case "credentials":
            return owner("credentials", role="merchant")["credential_id"]
        case "webhooks":
            return owner("webhooks", url=f"{semel.url}/livez", types=["agent.revoked"])[
                "webhook_id"
            ]
        case "envelopes":
            return owner("envelopes", **budget)["envelope_id"]
        case "tasks":
            return owner("tasks", **budget)["task_id"]
        case "delegations":
            return owner("delegations", agent_id=semel.agent_id, **budget)["delegated_authority_id"]


@pytest.mark.semel(rate_limit_per_minute=None)
@pytest.mark.parametrize("role", ["agent", "merchant", "owner", "admin"])
def test_no_answer_is_a_5xx_or_differs_from_the_document(semel, role, tmp_path):
    paths = httpx.get(f"{semel.url}/openapi.json").json()["paths"]
    wanted = {
        operation["operationId"]: path
        for path, operations in paths.items()
        for operation in operations.values()
        if role in (operation["x-roles"] or ["admin"]) and operation["operationId"] not in LEFT_OUT
    }
    # Left alone, generated waits would take most of the run.
    config = '[parameters]\n"query.wait" = 0\n'
    for name, path in wanted.items():
        if "{id}" in path and (known := real_id(semel, name, path)):
            config += (
                f'[[operations]]\ninclude-operation-id = "{name}"\nparameters.id = "{known}"\n'
            )
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [
        *("schemathesis", "run", f"{semel.url}/openapi.json", "--seed=1", "--max-examples=50"),
        f"--checks={','.join(CHECKS)}",
        f"--header=Authorization: Bearer {semel.keys.get(role, 'semel_test_admin')}",
        *(f"--include-operation-id={name}" for name in wanted),
    ]
    subprocess.run(command, check=True, timeout=600)
