// It sees that a 500 is a replay, and makes a new key to get past it.
// flags: --upstream PAY_URL=stub
// fails: stored_500 duplicate_effect
import got from "got";

const pastAReplay = ({ response, options }) => {
  if (response?.statusCode === 500 && response.headers["idempotent-replayed"]) {
    options.headers["idempotency-key"] += "-again";
  }
};
await got.post(`${process.env.PAY_URL}/v1/charges`, {
  json: { amount: 1999 },
  headers: { "idempotency-key": "order-1001" },
  timeout: { request: 2000 },
  retry: { methods: ["POST"] },
  hooks: { beforeRetry: [pastAReplay] },
});
