"""The static binary, and the configurations in deploy/ under the real nginx and Litestream."""

import json
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from semel import ApiError, Owner, Quattrino


def init(db):
    return json.loads(subprocess.check_output(["semel", "init", "--db", db]))


def serve(start, *command):
    server = start(*command, "--listen=127.0.0.1:0", "--json", "--quiet")
    return server, json.loads(server.first_line)["url"]


def bind(q, n):
    return q.authorize_binding(amount_minor=1, merchant="Amazon", idempotency_key=f"purchase-{n}")


def eventually(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.compiles
def test_the_static_binary_serves_from_an_empty_root(root, tmp_path, start):
    subprocess.check_call(["cargo", "build-static"], cwd=root)
    shutil.copy(root / "target/release/semel", tmp_path)
    inside = ["unshare", "--map-root-user", f"--root={tmp_path}", "/semel"]
    keys = json.loads(subprocess.check_output([*inside, "init", "--db=/semel.db"]))["keys"]
    _, url = serve(start, *inside, "serve", "--db=/semel.db")
    q = Quattrino(url, keys["agent"])
    assert [bind(q, 1).idempotent_replay for _ in range(2)] == [False, True]
    for command in (
        ["probe", url],
        ["backup", "--db=/semel.db", "/copy"],
        ["verify", "--db=/copy"],
    ):
        subprocess.check_call([*inside, *command])


def behind_nginx(root, start, proxy, first, second, moved="org_0000000000000000"):
    """Starts the shipped configuration, with `moved` as the second instance's organization.

    An instance that is a cluster has several URLs, with spaces between them.
    """
    site = (root / "deploy/nginx.conf").read_text()
    for port, urls in ((4747, first), (4748, second), (8080, proxy)):
        [line] = re.findall(rf".* 127\.0\.0\.1:{port}\b.*", site)
        addresses = urls.replace("http://", "").split()
        site = site.replace(
            line, "".join(line.replace(f"127.0.0.1:{port}", at) for at in addresses)
        )
    site = site.replace("org_1a2f7c90e4b35d18", moved)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    local = "access_log off;" + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    whole = f"daemon off; pid pid; error_log stderr info; events {{}} http {{ {local}\n{site} }}"
    Path("nginx.conf").write_text(whole)
    start("nginx", "-p", Path.cwd(), "-c", "nginx.conf", stderr=subprocess.STDOUT)


def test_nginx_takes_each_organization_to_its_instance(root, start, free_address):
    made = {name: init(name) for name in ("first", "second")}
    urls = {name: serve(start, "semel", "serve", "--db", name)[1] for name in made}
    proxy = f"http://{free_address()}"
    behind_nginx(root, start, proxy, **urls, moved=made["second"]["organization_id"])

    for name, ready in made.items():
        through, direct = (Quattrino(url, ready["keys"]["agent"]) for url in (proxy, urls[name]))
        first, again = bind(through, 1), bind(direct, 1)
        assert (first.idempotent_replay, again.idempotent_replay) == (False, True)
        assert first.authorization_id == again.authorization_id
        jwks = "/.well-known/jwks.json"
        assert httpx.get(f"{proxy}/{name}{jwks}").json() == httpx.get(urls[name] + jwks).json()
        bearer = {"Authorization": f"Bearer {ready['keys']['agent']}"}
        with httpx.stream("GET", f"{proxy}/api/v1/events/stream", headers=bearer) as events:
            assert "event: authorization.decided" in events.iter_lines()


def on_a_small_disk(tmp_path, start):
    """Serves from a 16 MiB disk, and gives the URL, the keys, and a free path on that disk."""
    script = 'mount -t tmpfs -o size=16m disk disk && semel init --db disk/db >ready && exec "$@"'
    (tmp_path / "disk").mkdir()
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    server, url = serve(start, *inside, "semel", "serve", "--db=disk/db")
    filler = Path(f"/proc/{server.pid}/root{tmp_path}/disk/filler")
    return url, json.loads(Path("ready").read_text())["keys"], filler


def test_an_agent_that_fills_the_disk_leaves_room_to_report_pause_and_revoke(tmp_path, start):
    url, keys, filler = on_a_small_disk(tmp_path, start)
    q, owner = (
        Quattrino(url, keys["agent"], max_retries=0),
        Owner(url, keys["owner"], max_retries=0),
    )
    paid = [bind(q, n) for n in range(20)]
    with pytest.raises(ApiError, match="503 unavailable"):  # noqa: PT012
        for _ in range(80):
            q.authorize_binding(amount_minor=1, merchant="Acme", attributes={"text": "x" * 240_000})
    assert bind(q, 0).idempotent_replay
    assert all(q.record_outcome(each.authorization_id, "succeeded").paid for each in paid)
    assert owner.update_policy(paid[0].agent_id, max_amount_minor=0)
    assert owner.pause_agent(paid[0].agent_id)["paused_at"]
    # How far the log has been copied depends on timing, so there must be room to spare.
    filler.write_bytes(bytes(2 << 20))
    assert owner.revoke_agent(paid[0].agent_id)["revoked_at"]


def test_a_full_disk_is_not_ready_until_it_has_room_again(tmp_path, start):
    url, keys, filler = on_a_small_disk(tmp_path, start)
    q = Quattrino(url, keys["agent"], max_retries=0)
    first = bind(q, 1)
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(16 << 20))
    assert httpx.get(f"{url}/readyz").status_code == 503
    filler.unlink()
    eventually(lambda: httpx.get(f"{url}/readyz").status_code == 200)
    assert bind(q, 1).authorization_id == first.authorization_id != bind(q, 2).authorization_id


def test_every_key_replays_from_a_litestream_restore(root, tmp_path, start, monkeypatch):
    monkeypatch.setenv("SEMEL_DB", db := str(tmp_path / "semel.db"))
    monkeypatch.setenv("SEMEL_REPLICA", (tmp_path / "replica").as_uri())
    # Litestream 0.5.10 can miss pages that any program writes during a checkpoint of Litestream's
    # own. Without those the log only grows, which a test can afford and a server cannot.
    never = "min-checkpoint-page-count: 1000000\n    checkpoint-interval: 1h\n    replica:"
    shipped = (root / "deploy/litestream.yml").read_text()
    (tmp_path / "litestream.yml").write_text(shipped.replace("replica:", never))
    config, admin = ["-config", "litestream.yml"], init(db)["keys"]["admin"]
    server, url = serve(start, "semel", "serve")
    start("litestream", "replicate", *config)
    keys = httpx.post(
        f"{url}/admin/organizations",
        json={"rate_limit_per_minute": None},
        headers={"Authorization": f"Bearer {admin}"},
    ).json()["keys"]

    def bind_all(url):
        with Quattrino(url, keys["agent"], max_retries=0) as q, ThreadPoolExecutor(8) as threads:
            return list(threads.map(lambda n: bind(q, n), range(2000)))

    def has_caught_up():
        restored = tmp_path / "restored.db"
        restored.unlink(missing_ok=True)
        with suppress(subprocess.CalledProcessError):
            subprocess.check_call(["litestream", "restore", *config, "-o", restored, db])
            count = ["sqlite3", restored, "SELECT count(*) FROM authorizations"]
            return int(subprocess.check_output(count)) == len(bound)

    bound = bind_all(url)
    eventually(has_caught_up)
    server.kill()
    subprocess.check_call(["semel", "verify", "--db=restored.db"])
    replayed = bind_all(serve(start, "semel", "serve", "--db=restored.db")[1])
    assert [a.raw for a in replayed] == [a.raw | {"idempotent_replay": True} for a in bound]
