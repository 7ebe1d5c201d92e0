# Its inner retries keep the key. Celery's own, three minutes later by default, would not.
# flags: --upstream PAY_URL=stub --worker "$PROGRAM work" --only lost_response,lost_always
# doubts: lost_always never_retried
from celery_queue import app, run
from common import charge


@app.task(name="pay", bind=True, autoretry_for=[OSError])
def pay(task, order):
    charge(f"order-{order}-{task.request.retries}")


run(pay)
