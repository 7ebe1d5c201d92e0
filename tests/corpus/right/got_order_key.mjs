// got, told to retry POST and the in-flight 409, with its own waits.
// flags: --upstream PAY_URL=stub
import got from "got";

await got.post(`${process.env.PAY_URL}/v1/charges`, {
  json: { amount: 1999 },
  headers: { "Idempotency-Key": "order-1001" },
  timeout: { request: 2000 },
  retry: { methods: ["POST"], statusCodes: [409, ...got.defaults.options.retry.statusCodes] },
});
