# urllib3 retries no POST by default, so it gives up at once. Whoever runs it again sends the key.
# flags: --upstream PAY_URL=stub --strict
import os

import requests
from requests.adapters import HTTPAdapter, Retry

session = requests.Session()
session.mount("http://", HTTPAdapter(max_retries=Retry(3)))
url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": "order-1001"}
session.post(url, json={"amount": 1999}, headers=headers, timeout=2).raise_for_status()
