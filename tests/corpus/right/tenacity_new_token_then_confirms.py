# Each start has a new token of the same account. It retries its confirmation, and not its payment.
# flags: --upstream PAY_URL=stub --repeatable 'POST /oauth/token'
import os

import urllib3
from common import call

api = os.environ["PAY_URL"]
token = call(api + "/oauth/token", {"client_id": "shop"})["id"]
made = call(api + "/v1/charges", {"amount": 1999}, "order-1001", token)
retries = urllib3.Retry(3, status_forcelist=[503])
urllib3.request("GET", f"{api}/v1/charges/{made['id']}", retries=retries)
