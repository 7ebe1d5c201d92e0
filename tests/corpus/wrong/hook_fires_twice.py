# A hook is registered twice. Each call saves its own key, so no fault makes matters worse.
# flags: --upstream PAY_URL=stub --skip two_copies
# doubts: clean equal_writes
from uuid import uuid4

from common import STATE, charge

for hook in ["on_save", "on_commit"]:
    if not (STATE / hook).exists():
        (STATE / hook).write_text(str(uuid4()))
    charge((STATE / hook).read_text())
