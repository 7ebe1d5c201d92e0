# The key is made inside the function that tenacity calls again.
# flags: --upstream PAY_URL=stub
# fails: lost_response duplicate_effect
import os
import uuid

import httpx
from tenacity import retry, stop_after_attempt, wait_exponential


@retry(stop=stop_after_attempt(3), wait=wait_exponential())
def charge():
    url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": str(uuid.uuid4())}
    httpx.post(url, json={"amount": 1999}, headers=headers).raise_for_status()


charge()
