# Once urllib3 has run out of retries on a 500, it takes the key for spoilt.
# flags: --upstream PAY_URL=stub --dialect stripe
# fails: stored_500 duplicate_effect
import os

import urllib3

retries = urllib3.Retry(2, allowed_methods=None, status_forcelist=[500], raise_on_status=False)
for key in ["order-1001", "order-1001-again"]:
    url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": key}
    answer = urllib3.request("POST", url, json={}, headers=headers, retries=retries, timeout=2)
    if answer.status != 500:
        break
raise SystemExit(answer.status != 200)
