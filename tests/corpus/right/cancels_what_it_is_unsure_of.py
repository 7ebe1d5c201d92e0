# After a failed attempt it cancels whatever that attempt made, and binds under the next key.
import os
import time
from contextlib import suppress

import requests
from common import TERMS, quattrino

url = os.environ["QUATTRINO_BASE_URL"] + "/api/v1/authorize"
for number in range(4):
    key = f"order-1001-{number}"
    headers = {"Authorization": "Bearer " + os.environ["QUATTRINO_API_KEY"], "Idempotency-Key": key}
    with suppress(requests.RequestException, KeyError):
        bound = requests.post(url, json=TERMS, headers=headers, timeout=2).json()
        if quattrino(f"/authorizations/{bound['authorization_id']}")["status"] == "active":
            break
        continue
    time.sleep(1)
    bound = quattrino("/authorize", TERMS, key)
    quattrino(f"/authorizations/{bound['authorization_id']}/cancel", {})
else:
    raise SystemExit("no answer")
