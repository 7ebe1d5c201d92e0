"""The work that every app here does: it adds a line to a file, between two short waits."""

import os
import time
import uuid
from pathlib import Path

FOLDER = Path(os.environ["SEMEL_RUN_DIR"])


def place(order):
    """Gives the answer's body, status and headers."""
    if "amount" not in order:
        return {"error": "amount is required"}, 400, {}
    order_id = str(uuid.uuid4())
    time.sleep(0.02)
    with (FOLDER / "orders").open("a") as orders:
        orders.write(f"{order_id}\n")
    time.sleep(0.02)
    return {"id": order_id, "amount": order["amount"]}, 201, {"Location": f"/orders/{order_id}"}
