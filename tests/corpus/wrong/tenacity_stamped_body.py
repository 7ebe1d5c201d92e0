# Each attempt puts the time into the body, so the key no longer fits it.
# flags: --upstream PAY_URL=stub
# fails: lost_response key_reused
import os
import time

import httpx
from tenacity import retry, stop_after_attempt, wait_fixed


@retry(stop=stop_after_attempt(3), wait=wait_fixed(1))
def charge(client):
    body, headers = {"amount": 1999, "sent_at": time.time()}, {"Idempotency-Key": "order-1001"}
    client.post("/v1/charges", json=body, headers=headers).raise_for_status()


charge(httpx.Client(base_url=os.environ["PAY_URL"], timeout=2))
