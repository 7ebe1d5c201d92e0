// The API takes its key from a header of its own, which the check has not been told.
// flags: --upstream PAY_URL=stub
// doubts: lost_response key_elsewhere
import { post } from "../common.mjs";

const headers = { "PayPal-Request-Id": "order-1001" };
await post(`${process.env.PAY_URL}/v2/checkout/orders`, { amount: 1999 }, headers);
