// got does not retry a POST as it comes, and the error is only logged.
// flags: --upstream PAY_URL=stub
// fails: unavailable lost_work
import got from "got";

const headers = { "Idempotency-Key": "order-1001" };
const options = { json: { amount: 1999 }, headers, timeout: { request: 2000 } };
await got
  .post(`${process.env.PAY_URL}/v1/charges`, options)
  .catch((error) => console.log(error.code));
