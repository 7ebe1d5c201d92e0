"""A Celery app whose queue is in the run's folder."""

import sys

from celery import Celery
from common import STATE

app = Celery(broker="filesystem://")
folders = dict.fromkeys(["data_folder_in", "data_folder_out"], str(STATE / "queue"))
app.conf.broker_transport_options = folders | {
    "control_folder": str(STATE / "control"),
    "polling_interval": 0.1,
}
(STATE / "queue").mkdir(exist_ok=True)


def run(task):
    """Is the worker if the program's argument says so, and else puts the task on the queue."""
    if sys.argv[1:] == ["work"]:
        app.worker_main(["worker", "--pool=solo", "--without-heartbeat", "--without-gossip"])
    else:
        task.delay("1001")
