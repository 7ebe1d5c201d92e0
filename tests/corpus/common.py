"""A sound retry loop, for the programs whose point lies elsewhere."""

import os
from pathlib import Path

import requests
from tenacity import retry, stop_after_attempt, wait_exponential

STATE = Path(os.environ["SEMEL_RUN_DIR"])
TERMS = {"mode": "binding", "amount_minor": 1999, "merchant": "Paper Mill"}


@retry(stop=stop_after_attempt(4), wait=wait_exponential(0.5, min=1, max=1.5), reraise=True)
def call(url, body=None, key=None, token=None):
    headers = {"Idempotency-Key": key, "Authorization": token and f"Bearer {token}"}
    method = "GET" if body is None else "POST"
    response = requests.request(method, url, json=body, headers=headers, timeout=2)
    if response.headers.get("X-Should-Retry") != "false":
        response.raise_for_status()
    return response.json()


def charge(key, amount=1999):
    return call(os.environ["PAY_URL"] + "/v1/charges", {"amount": amount}, key)


def quattrino(path, body=None, key=None):
    url = os.environ["QUATTRINO_BASE_URL"] + "/api/v1" + path
    return call(url, body, key, os.environ["QUATTRINO_API_KEY"])


def delivr(path, body=None, key=None):
    url = os.environ["DELIVR_BASE_URL"] + "/v1/merchant" + path
    return call(url, body, key, os.environ["DELIVR_API_KEY"])
