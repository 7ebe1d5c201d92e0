// As it comes, axios-retry resends a POST after a broken connection, and otherwise gives up.
// flags: --upstream PAY_URL=stub
import axios from "axios";
import axiosRetry from "axios-retry";

axiosRetry(axios);
const options = { headers: { "Idempotency-Key": "order-1001" }, timeout: 2000 };
await axios.post(`${process.env.PAY_URL}/v1/charges`, { amount: 1999 }, options);
