# urllib3's Retry is told to retry POST, and there is no key.
# flags: --upstream PAY_URL=stub
# fails: lost_response duplicate_effect
import os

import requests
from urllib3 import Retry

session = requests.Session()
session.mount("http://", requests.adapters.HTTPAdapter(max_retries=Retry(3, allowed_methods=None)))
url = os.environ["PAY_URL"] + "/v1/charges"
session.post(url, json={"amount": 1999}, timeout=2).raise_for_status()
