// fetch in a plain loop, with one timeout for the whole attempt.
// flags: --upstream PAY_URL=stub --strict
import { setTimeout as sleep } from "node:timers/promises";

const request = {
  method: "POST",
  headers: { "Idempotency-Key": "order-1001" },
  body: "amount=1999",
};
for (let attempt = 0; attempt < 4; attempt++) {
  try {
    const signal = AbortSignal.timeout(2000);
    const response = await fetch(`${process.env.PAY_URL}/v1/charges`, { ...request, signal });
    await response.json();
    if (response.ok) process.exit(0);
  } catch {}
  await sleep(1100);
}
process.exit(1);
