# It waits ten seconds, as an SDK waits longer still, and then takes a timeout for a refusal.
# flags: --upstream PAY_URL=stub
# fails: timeout duplicate_effect
import os

import httpx
from tenacity import Retrying, stop_after_attempt, wait_fixed

key = "order-1001"
for attempt in Retrying(stop=stop_after_attempt(4), wait=wait_fixed(1)):
    with attempt:
        try:
            url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": key}
            httpx.post(url, json={"amount": 1999}, headers=headers, timeout=10).raise_for_status()
        except httpx.TimeoutException:
            key += "-again"
            raise
