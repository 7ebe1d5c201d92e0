// Pays for an order and ships it, each just once, even if the program is killed and run again.
//
//     semel check -- node whole-flow.mjs

import { Delivr, Quattrino } from "semel";

const ORDER = "order-1001";
const [q, delivr] = [new Quattrino(), new Delivr()];

const terms = { amount_minor: 89_900, merchant: "Amazon" };
let auth = await q.authorizeBinding(terms, { idempotencyKey: ORDER });
if (auth.status === "pending_approval") auth = await q.waitForApproval(auth.authorization_id);
if (auth.status === "active") {
  // Pay here, with auth.authorization_id as your payment provider's own key.
  auth = await q.recordOutcome(auth.authorization_id, { status: "succeeded" });
}
if (auth.status !== "consumed") throw new Error(`the purchase is ${auth.status}`);

let order = await delivr.findOrder(ORDER);
if (!order) {
  const { quoteId } = await delivr.createQuote({ dropoff: { address: "Storgata 1, Oslo" } });
  const idempotencyKey = Delivr.keyFor(ORDER);
  order = await delivr.createOrder({ quoteId, externalRef: ORDER }, { idempotencyKey });
}
console.log(order.status);
