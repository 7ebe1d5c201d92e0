# The API takes its key from the body, which the check has not been told.
# flags: --upstream PAY_URL=stub
# doubts: lost_response key_elsewhere
import os

from common import call

call(os.environ["PAY_URL"] + "/v2/payments", {"amount": 1999, "idempotency_key": "order-1001"})
