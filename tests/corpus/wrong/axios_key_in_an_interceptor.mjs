// An interceptor runs again for each retry.
// flags: --upstream PAY_URL=stub
// fails: gateway_error duplicate_effect
import axios from "axios";
import axiosRetry from "axios-retry";

const client = axios.create({ baseURL: process.env.PAY_URL, timeout: 2000 });
client.interceptors.request.use((config) => {
  config.headers["Idempotency-Key"] = crypto.randomUUID();
  return config;
});
axiosRetry(client, { retryCondition: () => true, retryDelay: axiosRetry.exponentialDelay });
await client.post("/v1/charges", { amount: 1999 });
