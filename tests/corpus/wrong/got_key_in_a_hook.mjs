// got runs beforeRequest for each retry.
// flags: --upstream PAY_URL=stub
// fails: lost_response duplicate_effect
import got from "got";

const addKey = (options) => {
  options.headers["idempotency-key"] = crypto.randomUUID();
};
await got.post(`${process.env.PAY_URL}/v1/charges`, {
  json: { amount: 1999 },
  timeout: { request: 2000 },
  retry: { methods: ["POST"] },
  hooks: { beforeRequest: [addKey] },
});
