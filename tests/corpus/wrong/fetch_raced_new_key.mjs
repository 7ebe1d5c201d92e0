// When the timer wins the race, the attempt is written off and a new key is made.
// flags: --upstream PAY_URL=stub
// fails: timeout duplicate_effect
import { setTimeout as sleep } from "node:timers/promises";

async function charge(key) {
  const request = { method: "POST", headers: { "Idempotency-Key": key }, body: "amount=1999" };
  const response = await fetch(`${process.env.PAY_URL}/v1/charges`, request);
  return response.ok && response.json();
}
let key = "order-1001";
for (let attempt = 0; attempt < 4; attempt++) {
  const result = await Promise.race([charge(key).catch(() => false), sleep(2000, "late")]);
  if (result === "late") key = crypto.randomUUID();
  else if (result) process.exit(0);
  await sleep(1100);
}
process.exit(1);
