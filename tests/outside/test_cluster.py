"""Both clients, and `semel check`, against a cluster behind nginx whose leader is killed."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from test_deploy import behind_nginx, eventually, serve

PURCHASES = 150

# Each prints a line for each purchase, and then reports it as paid.
PYTHON_CLIENT = f"""
from semel import Quattrino
q = Quattrino()
for n in range({PURCHASES}):
    bound = q.authorize_binding(amount_minor=1, merchant="Dell", idempotency_key=f"python-{{n:03}}")
    print(bound.authorization_id, flush=True)
    q.record_outcome(bound.authorization_id, "succeeded")
"""
NODE_CLIENT = f"""
import {{ Quattrino }} from "semel";
const q = new Quattrino();
for (let n = 0; n < {PURCHASES}; n++) {{
  const terms = {{ amount_minor: 1, merchant: "Amazon" }};
  const bound = await q.authorizeBinding(terms, {{ idempotencyKey: `typescript-${{n}}` }});
  console.log(bound.authorization_id);
  await q.recordOutcome(bound.authorization_id, {{ status: "succeeded" }});
}}
"""

# It kills the process that the file `victim` names, on the second of its starts.
CHECKED = """
import os, pathlib, signal
from semel import Quattrino
starts = pathlib.Path("starts")
starts.write_text(starts.read_text() + "x")
if starts.read_text() == "xx":
    os.kill(int(pathlib.Path("victim").read_text()), signal.SIGKILL)
q = Quattrino(os.environ["CLUSTER_URL"], os.environ["AGENT_KEY"])
q.authorize_binding(amount_minor=1, merchant="Amazon", idempotency_key={key})
"""


@pytest.fixture
def cluster(root, postgres, start, free_address):
    made = subprocess.check_output(["semel", "init", "--db=a.db", "--rate-limit=none"])
    subprocess.check_call(["semel", "cluster", "init", "--db=a.db", "--cluster", postgres])
    nodes = []
    for db in ("a.db", "b.db"):
        nodes.append(serve(start, "semel", "serve", "--db", db, "--cluster", postgres))
        eventually(lambda: httpx.get(nodes[-1][1] + "/readyz").is_success)
    url, both = f"http://{free_address()}", " ".join(url for _, url in nodes)
    behind_nginx(root, start, url, both, both)
    return SimpleNamespace(url=url, keys=json.loads(made)["keys"], leader=nodes[0][0])


def test_both_clients_ride_through_a_failover_with_their_default_retries(root, cluster):
    Path("node_modules").mkdir()
    Path("node_modules/semel").symlink_to(root / "clients/typescript")
    env = os.environ | {
        "QUATTRINO_BASE_URL": cluster.url,
        "QUATTRINO_API_KEY": cluster.keys["agent"],
    }
    commands = [
        [sys.executable, "-c", PYTHON_CLIENT],
        ["node", "--input-type=module", "--eval", NODE_CLIENT],
    ]
    clients = [subprocess.Popen(it, env=env, stdout=subprocess.PIPE, text=True) for it in commands]
    told = [client.stdout.readline().strip() for client in clients]
    assert [client.poll() for client in clients] == [None, None]
    cluster.leader.kill()
    for client in clients:
        told += client.stdout.read().split()
        assert client.wait() == 0

    owner = {"Authorization": f"Bearer {cluster.keys['owner']}"}
    kept = httpx.get(f"{cluster.url}/api/v1/authorizations?limit=1000", headers=owner).json()[
        "data"
    ]
    assert len(told) == 2 * PURCHASES
    assert sorted(it["authorization_id"] for it in kept) == sorted(told)
    assert {it["spent_minor"] for it in kept} == {1}


@pytest.mark.parametrize(("key", "status"), [('"order-1001"', 0), ("None", 1)])
def test_the_check_judges_a_client_of_a_cluster_whose_leader_is_killed(cluster, key, status):
    Path("starts").write_text("")
    Path("victim").write_text(str(cluster.leader.pid))
    Path("buy.py").write_text(CHECKED.format(key=key))
    check = ["semel", "check", "--upstream", f"CLUSTER_URL={cluster.url}", "--jobs=1"]
    # The client makes a key of its own if it is given none, which a restart then loses.
    check += ["--only=unavailable,lost_response,restart", "--", sys.executable, "buy.py"]
    ran = subprocess.run(check, env=os.environ | {"AGENT_KEY": cluster.keys["agent"]})
    assert (ran.returncode, cluster.leader.poll()) == (status, -9)
