# It keeps its key, but its retry comes after three minutes, and so is never seen.
# flags: --upstream PAY_URL=stub --worker "$PROGRAM work" --only unavailable,lost_response
# doubts: unavailable never_retried
import os

import httpx
from celery_queue import app, run


@app.task(name="pay", autoretry_for=[httpx.HTTPError])
def pay(order):
    url, headers = os.environ["PAY_URL"] + "/v1/charges", {"Idempotency-Key": f"order-{order}"}
    httpx.post(url, json={"amount": 1999}, headers=headers).raise_for_status()


run(pay)
