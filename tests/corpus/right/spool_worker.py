# A worker takes jobs from a folder, and removes each only when it is done.
# flags: --upstream PAY_URL=stub --worker "$PROGRAM work"
import sys
import time

from common import STATE, charge

if sys.argv[1:] != ["work"]:
    (STATE / "order-1001.job").touch()
    sys.exit()
while True:
    for job in STATE.glob("*.job"):
        charge(job.stem)
        job.unlink(missing_ok=True)
    time.sleep(0.2)
