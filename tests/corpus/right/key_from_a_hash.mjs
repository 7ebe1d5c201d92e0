// The key is a hash of the order, which has its own number.
// flags: --upstream PAY_URL=stub
import { createHash } from "node:crypto";
import { charge } from "../common.mjs";

const order = { number: 1001, amount: 1999 };
await charge(createHash("sha256").update(JSON.stringify(order)).digest("hex"), order);
