# urllib3's own retries keep the key, and hide that the loop around them does not.
# flags: --upstream PAY_URL=stub
# fails: lost_always duplicate_effect
import os

import requests
from urllib3 import Retry

session = requests.Session()
session.mount("http://", requests.adapters.HTTPAdapter(max_retries=Retry(3, allowed_methods=None)))
url = os.environ["PAY_URL"] + "/v1/charges"
for round_number in range(2):
    try:
        headers = {"Idempotency-Key": f"order-1001-{round_number}"}
        session.post(url, json={"amount": 1999}, headers=headers, timeout=2).raise_for_status()
        break
    except requests.ConnectionError:
        continue
