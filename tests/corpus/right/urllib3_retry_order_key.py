# requests with urllib3's Retry, told to retry POST. It never retries half a body, and says so.
# flags: --upstream PAY_URL=stub
import os

import requests
from urllib3 import Retry

statuses = [409, 429, 500, 502, 503, 504]
retries = Retry(total=4, backoff_factor=0.1, allowed_methods=None, status_forcelist=statuses)
session = requests.Session()
session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": "order-1001"}
session.post(url, json={"amount": 1999}, headers=headers, timeout=2).raise_for_status()
