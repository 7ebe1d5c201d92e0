"""Records what a released semel writes and answers, so that every later one can be held to it.

    python3 tests/released/record.py PATH/TO/semel tests/released/format-N

It leaves three files in the folder: a sandbox's database with every kind of row and a stopped
clock, the requests that were made with their answers, and the OpenAPI document.
`tests/it/released.rs` reads them. A recording is never edited or made again. This script is for
the latest release, and grows with it.
"""

import json
import socket
import subprocess
import sys
import time
import uuid
from http.client import HTTPConnection
from pathlib import Path

BINARY, FOLDER = sys.argv[1], Path(sys.argv[2])
LISTS = "authorizations agent/transactions agents credentials envelopes tasks delegations services"

serve = [BINARY, "sandbox", "--db", FOLDER / "semel.db", "--listen=127.0.0.1:0", "--json", "-q"]
server = subprocess.Popen(serve, stdout=subprocess.PIPE)
ready = json.loads(server.stdout.readline())
recording = {"organizations": {}, "writes": [], "reads": []}


def send(api_key, method, path, body=None, key=None):
    headers = {"Authorization": f"Bearer {api_key}"} | ({"Idempotency-Key": key} if key else {})
    connection = HTTPConnection(ready["url"].removeprefix("http://"))
    sent = "" if body is None else json.dumps(body)
    connection.request(method, path, sent, headers)
    response = connection.getresponse()
    answer = response.read().decode()
    assert response.status < 300, (path, answer)
    request = {"api_key": api_key, "method": method, "path": path, "key": key, "body": sent}
    return request | {"status": response.status, "answer": answer}


def call(*request):
    return json.loads(send(*request)["answer"])


def write(api_key, path, body=None, key=None, method="POST"):
    """A write with a key. Its replay is recorded, since that is the answer which must last."""
    request = (api_key, method, path, body, key or str(uuid.uuid4()))
    first = call(*request)
    recording["writes"].append(send(*request))
    return first


def read(api_key, path):
    recording["reads"].append(send(api_key, "GET", path))


def organization(name, policy=None):
    settings = {"name": name, "time_zone": "Europe/Oslo", "rate_limit_per_minute": None}
    made = call("semel_test_admin", "POST", "/admin/organizations", settings | {"policy": policy})
    clock = {"advance_to": "2100-01-12T12:00:00Z", "frozen": True}
    call(made["keys"]["owner"], "POST", "/_sandbox/clock", clock)
    made["keys"]["admin"] = "semel_test_admin"
    recording["organizations"][name] = made
    return made["keys"]["owner"], made["keys"]["agent"], made["keys"]["merchant"], made["agent_id"]


def bind(agent, amount, key=None, **terms):
    body = {"mode": "binding", "amount_minor": amount, "merchant": "Amazon"} | terms
    bound = write(agent, "/api/v1/authorize", body, key)
    return f"/api/v1/authorizations/{bound['authorization_id']}"


def report(agent, path, status, **more):
    call(agent, "POST", f"{path}/outcome", {"status": status} | more)


def every_kind_of_row():
    owner, agent, merchant, agent_id = organization("usual")
    hired = write(owner, "/api/v1/agents", {"name": "Büyer", "policy": {"on_expiry": "charge"}})
    helper, helper_id = hired["api_key"], hired["agent_id"]
    policy = {"limits": [{"period": "month", "amount_minor": 900_000}]}
    write(owner, f"/api/v1/agents/{agent_id}/policy", policy, method="PUT")
    spare = write(owner, "/api/v1/credentials", {"role": "merchant"})
    write(owner, f"/api/v1/credentials/{spare['credential_id']}", method="DELETE")
    gone = write(owner, "/api/v1/agents", {"name": "Gone"})
    write(owner, f"/api/v1/agents/{gone['agent_id']}/revoke")
    write(owner, "/api/v1/services", {"service_id": "ocr", "merchant": "Scanly", "amount_minor": 9})

    budget = {"name": "Office", "amount_minor": 50_000}
    envelope = write(owner, "/api/v1/envelopes", budget | {"period": "month"})["envelope_id"]
    task = write(agent, "/api/v1/tasks", budget | {"envelope_id": envelope})["task_id"]
    inside = budget | {"parent_id": task, "agent_id": helper_id}
    delegation = write(agent, "/api/v1/delegations", inside)["delegated_authority_id"]
    for revoker in owner, agent:
        dropped = write(agent, "/api/v1/tasks", budget)["task_id"]
        write(revoker, f"/api/v1/tasks/{dropped}/revoke")

    expired = bind(agent, 11)
    bind(helper, 12, delegated_authority_id=delegation)
    call(owner, "POST", "/_sandbox/clock", {"advance_seconds": 86_400})
    write(owner, f"{expired}/reconcile", {"amount_minor": 10}, "reconcile-1")
    report(agent, bind(agent, 1999, task_id=task), "succeeded", amount_minor=1500, reference="r-1")
    report(agent, bind(agent, 30_000, merchant="Failing"), "failed")
    report(helper, bind(helper, 900), "succeeded", amount_minor=1)
    call(agent, "POST", f"{bind(agent, 13)}/cancel")
    bind(agent, 14, proof_audience="shop", attributes={"n": [1.5, None, "æ"]}, unknown=True)
    bind(agent, 15, r'"quoted-\"key\"-\\1"')
    bind(helper, 16, envelope_id=envelope)
    for purpose in "one", "two":
        bind(agent, 200_000, purpose=purpose)
    for _ in range(2):
        bind(agent, 30_000, merchant="Split")
    bind(agent, 60_000, merchant="Waiting")
    write(owner, f"{bind(agent, 60_001, merchant='Dell')}/approve")
    write(owner, f"{bind(agent, 60_002, merchant='Dell')}/reject", {"reason": "Not now"})
    bind(agent, 17, merchant=None)
    write(owner, f"{bind(agent, 18, merchant=None)}/answer", {"terms": {"merchant": "Acme"}})
    write(agent, "/api/v1/authorize", {"mode": "dry_run", "amount_minor": 19})
    write(agent, "/api/v1/agent/services/ocr/purchase")
    write(agent, "/agent/transactions", {"amount_minor": 20, "merchant": "Declining Merchant"})

    # Nothing listens on this port, so the attempt fails and leaves a retry.
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        webhook = write(owner, "/api/v1/webhooks", {"url": url, "types": ["order.cancelled"]})
        attempts = f"/api/v1/webhooks/{webhook['webhook_id']}/attempts"
        orders = "/v1/merchant/orders"
        cancelled = write(merchant, orders, {"externalRef": "order-1"})["orderId"]
        write(merchant, f"{orders}/{cancelled}/cancel")
        while not call(owner, "GET", attempts)["data"]:
            time.sleep(0.05)
    parcels = {"parcels": [{"weightGrams": 6200}]}
    quotes = [call(merchant, "POST", "/v1/merchant/quotes", parcels)["quoteId"] for _ in range(2)]
    order = write(merchant, orders, {"quoteId": quotes[0], "externalRef": "order-2"})["orderId"]
    write(merchant, f"{orders}/{order}", {"notes": "Ring twice"}, method="PATCH")
    call(owner, "POST", f"/v1/dispatch/orders/{order}/status", {"status": "assigned"})

    for name in [*LISTS.split(), "signals", "events", "webhooks", "organization"]:
        read(owner, f"/api/v1/{name}")
    for path in attempts, orders, f"/api/v1/agents/{agent_id}/policies", "/.well-known/jwks.json":
        read(owner, path)
    read(owner, "/api/v1/authorizations?key=reconcile-1")
    read(merchant, f"/v1/merchant/quotes/{quotes[1]}")
    for api_key in agent, helper:
        read(api_key, "/api/v1/usage")


def a_team():
    owner, agent, _, agent_id = organization("team", {"approvals_required": 2})
    finance, unnamed = (
        write(owner, "/api/v1/credentials", {"role": "approver"} | name)["api_key"]
        for name in ({"name": "Finance"}, {})
    )
    budget = {"name": "Office", "amount_minor": 200_000, "warn_at_percent": 10}
    envelope = write(owner, "/api/v1/envelopes", budget)["envelope_id"]
    write(owner, f"/api/v1/envelopes/{envelope}", {"amount_minor": 300_000}, method="PATCH")
    policy = {"envelope_id": envelope, "on_split": "require_approval"}
    write(owner, f"/api/v1/agents/{agent_id}/policy", policy, method="PATCH")
    paused = write(owner, "/api/v1/agents", {"name": "Paused"})["agent_id"]
    write(owner, f"/api/v1/agents/{paused}/pause")

    bind(agent, 21, "expired-unreported")
    late = bind(agent, 22)
    call(owner, "POST", "/_sandbox/clock", {"advance_seconds": 900})
    report(agent, late, "succeeded", late=True)
    call(agent, "POST", f"{bind(agent, 23, 'cancelled-by-agent')}/cancel")
    call(owner, "POST", f"{bind(agent, 24, 'cancelled-by-owner', proof_audience='shop')}/cancel")
    laptop = bind(agent, 60_000, merchant="Dell", purpose="A long story. " * 100)
    for approver in finance, unnamed:
        write(approver, f"{laptop}/approve")
    report(agent, laptop, "succeeded")
    write(owner, f"{laptop}/refunds", {"amount_minor": 500, "reference": "CN-7"})
    write(finance, f"{bind(agent, 60_001, merchant='Waiting')}/approve")
    bind(agent, 25, "still-active", proof_audience="shop")
    write(agent, "/agent/transactions", {"authorization_id": bind(agent, 26).split("/")[-1]})
    for name in "authorizations", "envelopes", "agents", "events", "reports/spending":
        read(owner, f"/api/v1/{name}")
    read(agent, "/api/v1/usage")


def totals_in_two_currencies():
    owner, agent, _, agent_id = organization("two_currencies")
    report(agent, bind(agent, 4000), "succeeded")
    call(owner, "POST", "/_sandbox/clock", {"advance_seconds": 86_400})
    report(agent, bind(agent, 5000), "succeeded")
    bind(agent, 300)
    call(owner, "PUT", f"/api/v1/agents/{agent_id}/policy", {"currency": "JPY"})
    bind(agent, 70)


try:
    every_kind_of_row()
    a_team()
    totals_in_two_currencies()
    document = call("", "GET", "/openapi.json")
finally:
    server.terminate()
    server.wait()
(FOLDER / "semel.db.lock").unlink()
(FOLDER / "answers.json").write_text(json.dumps(recording, indent=1) + "\n")
(FOLDER / "openapi.json").write_text(json.dumps(document, separators=(",", ":")) + "\n")
