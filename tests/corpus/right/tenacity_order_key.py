# httpx with its own 5 s timeout, and tenacity's exponential wait as it comes.
# flags: --upstream PAY_URL=stub
import os

import httpx
from tenacity import retry, stop_after_attempt, wait_exponential


@retry(stop=stop_after_attempt(3), wait=wait_exponential())
def charge(order):
    url = os.environ["PAY_URL"] + "/v1/charges"
    httpx.post(url, json={"amount": 1999}, headers={"Idempotency-Key": order}).raise_for_status()


charge("order-1001")
