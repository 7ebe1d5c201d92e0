// Two writes with a key each, of which the second names the id that the first was given.
// flags: --upstream PAY_URL=stub
import { post } from "../common.mjs";

const intents = `${process.env.PAY_URL}/v1/payment_intents`;
const { id } = await post(intents, { amount: 1999 }, { "Idempotency-Key": "order-1001-create" });
await post(`${intents}/${id}/confirm`, {}, { "Idempotency-Key": "order-1001-confirm" });
