# It looks before it buys, and a lock keeps a second copy from looking at the same time.
import fcntl
import uuid

from common import STATE, TERMS, quattrino

with (STATE / "lock").open("w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    if not quattrino("/authorizations")["data"]:
        quattrino("/authorize", TERMS, str(uuid.uuid4()))
