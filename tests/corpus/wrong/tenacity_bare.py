# A bare @retry never waits, not even when it is told to.
# flags: --upstream PAY_URL=stub
# fails: rate_limited retried_too_early
import os

import httpx
from tenacity import retry


@retry
def charge(client):
    headers = {"Idempotency-Key": "order-1001"}
    client.post("/v1/charges", json={"amount": 1999}, headers=headers).raise_for_status()


charge(httpx.Client(base_url=os.environ["PAY_URL"]))
