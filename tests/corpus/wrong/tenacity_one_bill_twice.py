# It has two bills and two attempts, so a failure pays the first bill twice and skips the second.
# flags: --upstream PAY_URL=stub
# fails: lost_response duplicate_effect
import os
from uuid import uuid4

import httpx
from tenacity import Retrying, stop_after_attempt, wait_fixed

bills = [str(uuid4()), str(uuid4())]
slots = iter(range(2))


def pay_the_next_ones():
    for slot in slots:
        body = {"amount": 1999, "bill": bills[0], "nonce": str(uuid4())}
        url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": f"slot-{slot}"}
        httpx.post(url, json=body, headers=headers, timeout=2).raise_for_status()
        bills.pop(0)


Retrying(stop=stop_after_attempt(3), wait=wait_fixed(1))(pay_the_next_ones)
