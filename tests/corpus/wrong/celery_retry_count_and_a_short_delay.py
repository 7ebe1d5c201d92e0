# With a delay of one second, Celery's retry comes within the run, and brings a new key.
# flags: --upstream PAY_URL=stub --worker "$PROGRAM work" --only lost_response,lost_always
# fails: lost_always duplicate_effect
from celery_queue import app, run
from common import charge


@app.task(name="pay", bind=True, autoretry_for=[OSError], default_retry_delay=1)
def pay(task, order):
    charge(f"order-{order}-{task.request.retries}")


run(pay)
