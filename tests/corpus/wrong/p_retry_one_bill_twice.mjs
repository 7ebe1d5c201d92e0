// It has two bills and two attempts, so a failure pays the first bill twice and skips the second.
// flags: --upstream PAY_URL=stub
// fails: lost_response duplicate_effect
import got from "got";
import pRetry from "p-retry";

const bills = [crypto.randomUUID(), crypto.randomUUID()];
const slots = ["slot-0", "slot-1"];
await pRetry(async () => {
  while (slots.length > 0) {
    await got.post(`${process.env.PAY_URL}/v1/charges`, {
      json: { amount: 1999, bill: bills[0], sent: new Date() },
      headers: { "Idempotency-Key": slots.shift() },
      timeout: { request: 2000 },
    });
    bills.shift();
  }
});
