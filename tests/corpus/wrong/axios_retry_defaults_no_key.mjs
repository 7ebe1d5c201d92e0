// As it comes, axios-retry resends a POST after a broken connection, key or no key.
// flags: --upstream PAY_URL=stub
// fails: lost_response duplicate_effect
import axios from "axios";
import axiosRetry from "axios-retry";

axiosRetry(axios);
await axios.post(`${process.env.PAY_URL}/v1/charges`, { amount: 1999 }, { timeout: 2000 });
