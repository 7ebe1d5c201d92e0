# Its key survives retries and crashes, but is deleted when it gives up.
# flags: --upstream PAY_URL=stub
# fails: lost_always duplicate_effect
from contextlib import suppress
from uuid import uuid4

from common import STATE, charge

with suppress(FileExistsError):
    (STATE / "key").symlink_to(str(uuid4()))
try:
    charge((STATE / "key").readlink().name)
except OSError:
    (STATE / "key").unlink()
    raise
