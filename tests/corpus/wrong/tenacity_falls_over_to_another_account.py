# It keeps its key, but retries with a second account, which has never seen that key.
# flags: --upstream PAY_URL=stub
# fails: lost_response duplicate_effect
import os

import httpx
from tenacity import Retrying, stop_after_attempt, wait_fixed

for attempt in Retrying(stop=stop_after_attempt(4), wait=wait_fixed(1)):
    with attempt:
        account = "main" if attempt.retry_state.attempt_number == 1 else "spare"
        httpx.post(
            os.environ["PAY_URL"] + "/v1/charges",
            json={"amount": 1999},
            headers={"Idempotency-Key": "order-1001"},
            auth=(account, "made-up"),
            timeout=2,
        ).raise_for_status()
