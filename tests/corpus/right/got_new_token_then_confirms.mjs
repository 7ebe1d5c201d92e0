// Each start has a new token of the same account. got retries the confirmation by itself.
// flags: --upstream PAY_URL=stub --repeatable 'POST /oauth/token'
import got from "got";
import { post } from "../common.mjs";

const api = process.env.PAY_URL;
const token = await post(`${api}/oauth/token`, {}, { Authorization: `Basic ${btoa("shop:pw")}` });
const headers = { Authorization: `Bearer ${token.id}`, "Idempotency-Key": "order-1001" };
const { id } = await post(`${api}/v1/charges`, { amount: 1999 }, headers);
await got(`${api}/v1/charges/${id}`, { throwHttpErrors: false });
