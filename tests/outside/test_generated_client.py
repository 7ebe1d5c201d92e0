"""A client that openapi-python-client generates from the document loses no member of an answer."""

import importlib
import subprocess

BINDING = {
    "mode": "binding",
    "amount_minor": 1999,
    "merchant": "Amazon",
    "attributes": {"colour": "red", "sizes": [1, {"unit": "m"}]},
    "fulfillment": {"country": "NO", "door": "back"},
}


def test_a_binding_and_its_replay_make_the_round_trip(semel, tmp_path, monkeypatch):
    generate = ["openapi-python-client", "generate", "--meta=none", "--output-path=generated"]
    subprocess.check_call([*generate, f"--url={semel.url}/openapi.json"])
    monkeypatch.syspath_prepend(tmp_path)
    generated, models, authorize = (
        importlib.import_module(f"generated{name}")
        for name in ("", ".models", ".api.authorizations.authorize")
    )
    client = generated.AuthenticatedClient(semel.url, semel.keys["agent"])
    body = models.AuthorizeRequest.from_dict(BINDING)

    first, replay = (
        authorize.sync(client=client, body=body, idempotency_key="order-1001") for _ in range(2)
    )
    assert (bool(first.idempotent_replay), replay.idempotent_replay) == (False, True)
    assert replay.to_dict() == first.to_dict() | {"idempotent_replay": True}
    for name in ("attributes", "fulfillment"):
        assert getattr(body, name).to_dict() == replay[name] == BINDING[name]
