// A timer wins the race and the first socket stays open, but the retry has the same key.
// flags: --upstream PAY_URL=stub
import { setTimeout as sleep } from "node:timers/promises";

async function charge(key) {
  const request = { method: "POST", headers: { "Idempotency-Key": key }, body: "amount=1999" };
  const response = await fetch(`${process.env.PAY_URL}/v1/charges`, request);
  return response.ok && response.json();
}
for (let attempt = 0; attempt < 4; attempt++) {
  if (await Promise.race([charge("order-1001").catch(() => false), sleep(2000)])) process.exit(0);
  await sleep(1100);
}
process.exit(1);
