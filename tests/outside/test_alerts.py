"""The alert rules in deploy/, under promtool and against a real server's metrics."""

import json
import re
import subprocess
import time
from pathlib import Path

import httpx

DAY = 86_400

# For each alert, a value of its series each minute while all is well, and then while it is not.
CASES = {
    "SemelIsDown": ("up", "1+0x120", "0+0x120"),
    "SemelAnswersWithErrors": ("semel_requests_total", "0+1x120", "0+50x120"),
    "SemelDiskIsNearlyFull": ("semel_disk_free_bytes", "5e9-1e3x120", "5e9-1e7x120"),
    "SemelCertificateExpiresSoon": (
        "semel_certificate_expiry_timestamp_seconds",
        f"{15 * DAY}+0x120",
        f"{13 * DAY}+0x120",
    ),
    "SemelApprovalWaitsLong": (
        "semel_oldest_waiting_approval_age_seconds",
        "0+60x120",
        "9e3+60x120",
    ),
    "SemelWebhooksAreBehind": ("semel_webhook_backlog", "500+0x100 0+0x20", "500+0x120"),
    "SemelErasedTextRemains": ("semel_unwiped_erasures", "0+0x100 1+0x20", "1+0x120"),
    "SemelClusterHasNoLeader": ("semel_cluster_leader", "0+0x119 1", "0+0x120"),
    "SemelNodeHasAProblem": ("semel_cluster_problem", "0+0x119 1", "1+0x120"),
}


def test_each_alert_fires_on_its_trouble_and_not_before(root):
    rules = root / "deploy/alerts.yml"
    subprocess.check_call(["promtool", "check", "rules", rules])
    assert re.findall(r"alert: (\w+)", rules.read_text()) == list(CASES)

    def case(alert, name, values, fires):
        series = {
            f'{name}{{job="semel",status="503"}}': values,
            'semel_requests_total{job="semel",status="200"}': "0+1000x120",
        }
        firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
        samples = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if fires else []
        return {
            "interval": "1m",
            "input_series": [{"series": one, "values": its} for one, its in series.items()],
            "promql_expr_test": [{"expr": firing, "eval_time": "2h", "exp_samples": samples}],
        }

    tests = [
        case(alert, name, values, values is unwell)
        for alert, (name, well, unwell) in CASES.items()
        for values in (well, unwell)
    ]
    Path("cases.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": tests}))
    subprocess.check_call(["promtool", "test", "rules", "cases.yml"])


def test_a_server_has_every_metric_that_the_alerts_use(root, start, postgres):
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -days 30 -keyout key.pem -out cert.pem"
    subprocess.check_call([*certify.split(), "-subj", "/CN=localhost"])
    keys = json.loads(subprocess.check_output(["semel", "init", "--db=semel.db"]))["keys"]
    flags = "--db=semel.db --listen=127.0.0.1:0 --json --tls-cert=cert.pem --tls-key=key.pem"
    subprocess.check_call(["semel", "cluster", "init", "--db=semel.db", "--cluster", postgres])
    node = start("semel", "serve", "--cluster", postgres, *flags.split())
    url = json.loads(node.first_line)["url"]
    with httpx.Client(verify=False, headers={"Authorization": f"Bearer {keys['metrics']}"}) as http:
        assert http.get(f"{url}/admin/organizations").status_code == 403
        text = http.get(f"{url}/metrics").text
    served = dict(re.findall(r"^(semel_\w+)\S* (\S+)$", text, re.MULTILINE))
    assert set(re.findall(r"semel_\w+", (root / "deploy/alerts.yml").read_text())) <= set(served)
    left = float(served["semel_certificate_expiry_timestamp_seconds"]) - time.time()
    assert 29 * DAY < left <= 30 * DAY
