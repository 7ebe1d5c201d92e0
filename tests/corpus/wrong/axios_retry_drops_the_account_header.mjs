// Its retry loses the header that names the account, so the key is new to the one that gets it.
// flags: --upstream PAY_URL=stub
// fails: lost_response duplicate_effect
import axios from "axios";
import axiosRetry from "axios-retry";

axiosRetry(axios, {
  retryCondition: () => true,
  retryDelay: () => 1000,
  shouldResetTimeout: true,
  onRetry: (_count, _error, request) => request.headers.delete("Stripe-Context"),
});
const headers = { "Idempotency-Key": "order-1001", "Stripe-Context": "acct_1" };
await axios.post(`${process.env.PAY_URL}/v1/charges`, { amount: 1999 }, { headers, timeout: 2000 });
