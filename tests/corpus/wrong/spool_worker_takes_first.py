# A worker marks a job as taken before it starts, and never takes it again.
# flags: --upstream PAY_URL=stub --worker "$PROGRAM work"
# fails: killed_early lost_work
import sys
import time

from common import STATE, charge

if sys.argv[1:] != ["work"]:
    (STATE / "order-1001.job").touch()
    sys.exit()
while True:
    for job in STATE.glob("*.job"):
        if not job.with_suffix(".taken").exists():
            job.with_suffix(".taken").touch()
            charge(job.stem)
    time.sleep(0.2)
