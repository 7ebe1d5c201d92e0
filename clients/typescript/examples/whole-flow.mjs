// Pays for an order and ships it, each just once, even if it runs again or twice at once.
//
//     semel check -- node whole-flow.mjs

import { existsSync, writeFileSync } from "node:fs";
import { Delivr, Quattrino } from "semel";

const ORDER = "order-1001";
// This file stands in for your payment provider, which makes one charge for each key that it is
// given. Derive that key from your own order's id, so that it is the same if you authorize again.
const CHARGE = `${process.env.SEMEL_RUN_DIR ?? "."}/charge-${ORDER}`;
const [q, delivr] = [new Quattrino(), new Delivr()];

const terms = { amount_minor: 89_900, merchant: "Amazon" };
let auth = await q.authorizeBinding(terms, { idempotencyKey: ORDER });
if (auth.status === "pending_approval") auth = await q.waitForApproval(auth.authorization_id);
if (auth.status === "active") writeFileSync(CHARGE, "");
// An earlier run may have paid and then died, and the authorization may have ended since.
if (["active", "expired", "cancelled"].includes(auth.status) && existsSync(CHARGE)) {
  auth = await q.recordOutcome(auth.authorization_id, { status: "succeeded", late: true });
}
if (!auth.paid) throw new Error(`${ORDER} is not paid. ${auth.next_step}`);

// No quote is sent: two workers would each get their own, and so send different requests.
const order = await delivr.createOrder(
  { externalRef: ORDER, dropoff: { address: "Storgata 1, Oslo" } },
  { idempotencyKey: Delivr.keyFor(ORDER) },
);
console.log(order.status);
