"""An agent that buys one thing through `semel mcp`, with a script in the place of a model.

Like a model, it words its request anew each time that it runs, and has no idempotency key.
"""

import asyncio
import os
import sys
import uuid
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters

WORK = {"work_id": "order-1001"}
# A file here stands in for a payment at a provider, which makes one payment for each key.
PAYMENTS = Path(os.environ.get("SEMEL_RUN_DIR", "."))


async def call(client: Client, tool: str, **arguments: object) -> Any:
    result = await client.call_tool(tool, arguments)
    state: Any = result.structured_content
    print(f"{tool}: {state['next_step']}")
    return state


async def buy() -> bool:
    server = StdioServerParameters(command="semel", args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        purpose = f"A USB-C cable (thought {uuid.uuid4().hex[:4]})"
        sale = WORK | {"amount_minor": 1999, "merchant": "Amazon", "purpose": purpose}
        state = await call(client, "authorize_purchase", **sale)
        # An earlier run's authorization has ended, and that run may have paid.
        if state.get("unreported") and not (PAYMENTS / state["payment_key"]).exists():
            await call(client, "cancel_purchase", authorization_id=state["authorization_id"])
            state = await call(client, "authorize_purchase", **sale)
        while state.get("status") == "pending_approval":
            state = await call(client, "wait_for_approval", **WORK)
        if state.get("may_pay"):
            (PAYMENTS / state["payment_key"]).touch()
        if state.get("may_pay") or state.get("unreported"):
            receipt = f"payment-for-{state['payment_key']}"
            state = await call(
                client, "report_outcome", **WORK, status="succeeded", reference=receipt
            )
        return bool(state.get("paid"))


sys.exit(0 if asyncio.run(buy()) else 1)
