"""A retry loop that looks fine and charges twice: each attempt makes a new key.

semel check -- python3 examples/wrong.py
"""

import json
import os
import time
import uuid
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

purchase = {"mode": "binding", "amount_minor": 1999, "merchant": "Amazon"}

for attempt in range(5):
    request = Request(
        os.environ["QUATTRINO_BASE_URL"] + "/api/v1/authorize",
        data=json.dumps(purchase).encode(),
        headers={
            "Authorization": "Bearer " + os.environ["QUATTRINO_API_KEY"],
            "Content-Type": "application/json",
            "Idempotency-Key": uuid.uuid4().hex[:8],  # The mistake.
        },
    )
    try:
        with urlopen(request, timeout=1) as response:
            print(json.load(response)["decision"])
            break
    except HTTPError as error:
        if error.headers["X-Should-Retry"] == "false":
            raise
        time.sleep(int(error.headers.get("Retry-After", 1)))
    except (OSError, HTTPException):
        time.sleep(0.05 * 2**attempt)
else:
    raise SystemExit("no answer")
