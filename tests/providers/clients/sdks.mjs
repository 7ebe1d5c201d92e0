// Makes one payment or refund through a provider's own SDK: `sdks.mjs PROVIDER right|wrong`.
//
// A right program makes its key from its order. A wrong one leaves the key to the SDK, or makes a new
// one where it must send one.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

const key = process.argv[3] === "right" ? "order-1001-once" : undefined;

async function stripeClient() {
  const { default: Stripe } = await import("stripe");
  return new Stripe("sk_test_made_up");
}

const providers = {
  async stripe() {
    const payment = await (await stripeClient()).paymentIntents.create(
      { amount: 2450, currency: "usd", payment_method: "pm_card_visa", confirm: true },
      { idempotencyKey: key },
    );
    assert.deepEqual([payment.status, payment.amount_received], ["succeeded", 2450]);
  },

  async stripe_v2() {
    const event = await (await stripeClient()).v2.billing.meterEvents.create(
      { event_name: "seats", payload: { stripe_customer_id: "cus_1001", value: "3" } },
      { idempotencyKey: key },
    );
    assert.equal(event.event_name, "seats");
  },

  async paypal() {
    const { Client, OrdersController } = await import("@paypal/paypal-server-sdk");
    const client = new Client({
      clientCredentialsAuthCredentials: { oAuthClientId: "made-up", oAuthClientSecret: "made-up" },
    });
    const orders = new OrdersController(client);
    const order = await orders.createOrder({
      paypalRequestId: key && `${key}-order`,
      body: {
        intent: "CAPTURE",
        purchaseUnits: [{ amount: { currencyCode: "USD", value: "24.50" } }],
      },
    });
    const { result } = await orders.captureOrder({ id: order.result.id, paypalRequestId: key });
    assert.equal(result.purchaseUnits[0].payments.captures[0].amount.value, "24.50");
  },

  async square() {
    const { SquareClient, SquareEnvironment } = await import("square");
    const client = new SquareClient({ token: "made-up", environment: SquareEnvironment.Sandbox });
    const { payment } = await client.payments.create({
      sourceId: "cnon:card-nonce-ok",
      idempotencyKey: key ?? randomUUID(),
      amountMoney: { amount: 2450n, currency: "USD" },
    });
    assert.deepEqual([payment.status, payment.totalMoney.amount], ["COMPLETED", 2450n]);
  },

  async adyen() {
    const { CheckoutAPI, Client } = (await import("@adyen/api-library")).default;
    const checkout = new CheckoutAPI(new Client({ apiKey: "made-up", environment: "TEST" }));
    const refund = await checkout.ModificationsApi.refundCapturedPayment(
      "993617894903480A",
      { amount: { currency: "EUR", value: 2450 }, merchantAccount: "Shop" },
      { idempotencyKey: key },
    );
    assert.deepEqual([refund.status, refund.paymentPspReference], ["received", "993617894903480A"]);
  },

  async gocardless() {
    const { default: gocardless, Environments } = await import("gocardless-nodejs");
    const payment = await gocardless("made-up", Environments.Sandbox).payments.create(
      { amount: "2450", currency: "GBP", links: { mandate: "MD0001001" } },
      key,
    );
    assert.deepEqual([payment.amount, payment.links.mandate], [2450, "MD0001001"]);
  },

  async mollie() {
    const { createMollieClient } = await import("@mollie/api-client");
    const payment = await createMollieClient({ apiKey: "test_madeup" }).payments.create({
      amount: { currency: "EUR", value: "24.50" },
      description: "Order 1001",
      customerId: "cst_8wmqcHMN4U",
      sequenceType: "recurring",
      ...(key && { idempotencyKey: key }),
    });
    assert.deepEqual([payment.status, payment.amount.value], ["paid", "24.50"]);
  },

  // This SDK cannot send a key.
  async razorpay() {
    const { default: Razorpay } = await import("razorpay");
    const client = new Razorpay({ key_id: "made-up", key_secret: "made-up" });
    const refund = await client.payments.refund("pay_29QQoUBi66xm2f", { amount: 2450 });
    assert.equal(refund.amount, 2450);
  },

  async resend() {
    const { Resend } = await import("resend");
    const { data, error } = await new Resend("made-up").emails.send(
      { from: "shop@shop.test", to: "buyer@shop.test", subject: "Paid", text: "24.50" },
      { idempotencyKey: key },
    );
    assert.ifError(error);
    assert.ok(data.id);
  },
};

// Not every SDK has a timeout, so the program has one for all its work.
setTimeout(() => process.exit(1), 12_000);
await providers[process.argv[2]]();
process.exit(0);
