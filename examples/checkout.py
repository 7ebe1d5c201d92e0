"""A checkout that knows nothing of semel, and charges twice: each attempt makes a new key.

semel check --upstream PAYMENTS_URL=stub -- python3 examples/checkout.py
"""

import json
import os
import time
import uuid
from http.client import HTTPException
from urllib.request import Request, urlopen

for attempt in range(3):
    request = Request(
        os.environ["PAYMENTS_URL"] + "/v1/charges",
        data=json.dumps({"order": "1001", "amount": 1999}).encode(),
        headers={
            "Content-Type": "application/json",
            "Idempotency-Key": uuid.uuid4().hex[:8],  # The mistake. It should be "order-1001".
        },
    )
    try:
        with urlopen(request, timeout=1) as response:
            print(json.load(response)["id"])
            break
    except (OSError, HTTPException):
        time.sleep(2**attempt)
else:
    raise SystemExit("no answer")
