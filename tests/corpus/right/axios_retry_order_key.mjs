// axios-retry, told to retry every error and to give each attempt its own timeout.
// flags: --upstream PAY_URL=stub
import axios from "axios";
import axiosRetry from "axios-retry";

const client = axios.create({ baseURL: process.env.PAY_URL, timeout: 2000 });
axiosRetry(client, {
  retryCondition: () => true,
  retryDelay: axiosRetry.exponentialDelay,
  shouldResetTimeout: true,
});
await client.post(
  "/v1/charges",
  { amount: 1999 },
  { headers: { "Idempotency-Key": "order-1001" } },
);
