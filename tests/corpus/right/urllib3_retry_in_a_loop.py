# urllib3's Retry as it comes does not retry a POST, so a loop around it does, with the same key.
# flags: --upstream PAY_URL=stub
import os
import time

import requests
from urllib3 import Retry

session = requests.Session()
session.mount("http://", requests.adapters.HTTPAdapter(max_retries=Retry(3)))
url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": "order-1001"}
for _ in range(4):
    try:
        session.post(url, json={"amount": 1999}, headers=headers, timeout=2).raise_for_status()
        break
    except requests.RequestException:
        time.sleep(1)
else:
    raise SystemExit("no answer")
