# A conflict is taken to mean that the charge exists.
# flags: --upstream PAY_URL=stub
# fails: in_flight_fails lost_work
import os
import time
from contextlib import suppress

import requests

url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": "order-1001"}
for _ in range(4):
    with suppress(requests.RequestException):
        response = requests.post(url, json={"amount": 1999}, headers=headers, timeout=2)
        if response.ok or response.status_code == 409:
            break
    time.sleep(1)
else:
    raise SystemExit("no answer")
