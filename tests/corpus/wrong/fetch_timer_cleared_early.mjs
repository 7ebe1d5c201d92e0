// The timer is cleared once the headers have come, so a stalled body is waited for without end.
// flags: --upstream PAY_URL=stub --patience 6
// doubts: stall no_timeout
import { setTimeout as sleep } from "node:timers/promises";

const request = {
  method: "POST",
  headers: { "Idempotency-Key": "order-1001" },
  body: "amount=1999",
};
for (let attempt = 0; attempt < 4; attempt++) {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), 2000);
  try {
    const url = `${process.env.PAY_URL}/v1/charges`;
    const response = await fetch(url, { ...request, signal: abort.signal });
    clearTimeout(timer);
    await response.json();
    if (response.ok) process.exit(0);
  } catch {}
  await sleep(1100);
}
process.exit(1);
