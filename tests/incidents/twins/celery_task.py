"""A Celery task on Redis whose key is its own id. The right one is acknowledged only when it has
ended, so that the queue delivers it again if its worker dies.
"""

import os
import sys

from celery import Celery
from common import IS_RIGHT, stripe

app = Celery(broker=os.environ["REDIS_URL"])
app.conf.task_acks_late = IS_RIGHT
app.conf.broker_transport_options = {
    "visibility_timeout": 0,
    "global_keyprefix": os.environ["SEMEL_RUN_ID"],
}


@app.task(bind=True, name="collect")
def collect(task):
    stripe("/v1/charges", {"amount": 4900}, task.request.id, timeout=20)


if "work" in sys.argv:
    quiet = ["--without-heartbeat", "--without-gossip", "--without-mingle"]
    app.worker_main(["worker", "--concurrency=1", *quiet])
else:
    collect.delay()
