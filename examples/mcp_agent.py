"""An agent that buys one thing through `semel mcp`, with a script in the place of a model.

Like a model, it words its request anew each time that it runs, and has no idempotency key.
"""

import asyncio
import os
import sys
import uuid
from typing import Any

from mcp import Client, StdioServerParameters

WORK_ID = "order-1001"


def pay(idempotency_key: str) -> str:
    """Stands in for a payment provider, which gives the same payment for the same key."""
    return f"payment-for-{idempotency_key}"


async def call(client: Client, tool: str, **arguments: object) -> Any:
    result = await client.call_tool(tool, arguments)
    state: Any = result.structured_content
    print(f"{tool}: {state['next_step']}")
    return state


async def buy() -> bool:
    server = StdioServerParameters(command="semel", args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        purpose = f"A USB-C cable (thought {uuid.uuid4().hex[:4]})"
        state = await call(
            client,
            "authorize_purchase",
            work_id=WORK_ID,
            amount_minor=1999,
            merchant="Amazon",
            purpose=purpose,
        )
        while state.get("status") == "pending_approval":
            state = await call(
                client, "wait_for_approval", authorization_id=state["authorization_id"]
            )
        if state["may_pay"]:
            state = await call(
                client,
                "report_outcome",
                authorization_id=state["authorization_id"],
                status="succeeded",
                reference=pay(WORK_ID),
            )
        return bool(state.get("paid"))


sys.exit(0 if asyncio.run(buy()) else 1)
