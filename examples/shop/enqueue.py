"""Puts one job on the run's queue. Its argument is the module that has the job."""

import sys

from database import FOLDER
from redis import Redis
from rq import Queue

Queue(connection=Redis(unix_socket_path=str(FOLDER / "redis"))).enqueue(
    f"{sys.argv[1]}.collect", "77"
)
