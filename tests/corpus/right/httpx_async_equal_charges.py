# Two customers pay the same amount at the same time.
# flags: --upstream PAY_URL=stub
import asyncio
import os

import httpx
from tenacity import retry, stop_after_attempt, wait_fixed


@retry(stop=stop_after_attempt(4), wait=wait_fixed(1))
async def charge(client, order):
    headers = {"Idempotency-Key": order}
    (await client.post("/v1/charges", json={"amount": 500}, headers=headers)).raise_for_status()


async def main():
    async with httpx.AsyncClient(base_url=os.environ["PAY_URL"], timeout=2) as client:
        await asyncio.gather(charge(client, "order-1001"), charge(client, "order-1002"))


asyncio.run(main())
