// Authorizes and captures a payment with Stripe's SDK. The argument says where keys come from.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import Stripe from "stripe";

const style = process.argv[2];
const { hostname: host, port } = new URL(process.env.STRIPE_API_BASE);
const stripe = new Stripe("sk_test_checkout", { host, port, protocol: "http", timeout: 2000 });

async function call(idempotencyKey, send) {
  const options = style === "order_key" ? { idempotencyKey } : undefined;
  for (let left = style === "loop" ? 2 : 0; ; left--) {
    try {
      return await send(options);
    } catch (error) {
      if (left === 0 || error.type !== "StripeConnectionError") throw error;
      await sleep(100);
    }
  }
}

const intents = stripe.paymentIntents;
const card = { payment_method: "pm_card_visa", confirm: true, capture_method: "manual" };
const terms = { amount: 1999, currency: "usd", ...card };
const { id } = await call("order-1001-create", (options) => intents.create(terms, options));
const intent = await call("order-1001-capture", (options) => intents.capture(id, {}, options));
assert.equal(intent.status, "succeeded");
