// It waits ten seconds, and its hook makes a new key after a timeout alone.
// flags: --upstream PAY_URL=stub
// fails: timeout duplicate_effect
import got from "got";

const afterATimeout = (error) => {
  if (error.code === "ETIMEDOUT") error.options.headers["idempotency-key"] += "-again";
};
await got.post(`${process.env.PAY_URL}/v1/charges`, {
  json: { amount: 1999 },
  headers: { "idempotency-key": "order-1001" },
  timeout: { request: 10_000 },
  retry: { methods: ["POST"] },
  hooks: { beforeRetry: [afterATimeout] },
});
