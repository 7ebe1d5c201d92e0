# It keeps its key through Celery's retries, which come within the run.
# flags: --upstream PAY_URL=stub --worker "$PROGRAM work" --only lost_response,lost_always
from celery_queue import app, run
from common import charge


@app.task(name="pay", autoretry_for=[OSError], default_retry_delay=1)
def pay(order):
    charge(f"order-{order}")


run(pay)
