// fetch would wait for minutes. That is no duplicate, but it leaves two scenarios untested.
// flags: --upstream PAY_URL=stub --patience 2
// doubts: timeout not_tested
import { setTimeout as sleep } from "node:timers/promises";

const request = {
  method: "POST",
  headers: { "Idempotency-Key": "order-1001" },
  body: "amount=1999",
};
for (let attempt = 0; attempt < 4; attempt++) {
  try {
    const response = await fetch(`${process.env.PAY_URL}/v1/charges`, request);
    await response.json();
    if (response.ok) process.exit(0);
  } catch {}
  await sleep(1100);
}
process.exit(1);
