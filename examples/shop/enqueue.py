"""Puts one job on the run's queue, and fails if it does. Its argument is the job's module."""

import os
import sys
import time

from redis import Redis
from rq import Queue

queue = Queue(connection=Redis(unix_socket_path=os.environ["SEMEL_RUN_DIR"] + "/redis"))
job = queue.enqueue(f"{sys.argv[1]}.collect", "1001")
while not job.is_finished:
    if job.is_failed:
        sys.exit("The job has failed for good.")
    time.sleep(0.1)
