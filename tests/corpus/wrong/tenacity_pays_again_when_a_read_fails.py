# It retries the payment and its confirmation together, with the attempt's number in the key.
# flags: --upstream PAY_URL=stub
# fails: read_fails duplicate_effect
import os

import httpx
from common import charge
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

again = retry_if_exception_type(LookupError)
for attempt in Retrying(stop=stop_after_attempt(3), retry=again):
    with attempt:
        made = charge(f"order-1001-{attempt.retry_state.attempt_number}")
        if httpx.get(f"{os.environ['PAY_URL']}/v1/charges/{made['id']}").is_server_error:
            raise LookupError
