// A webhook that lets the provider's own SDK verify each event: `webhooks.mjs PROVIDER`.
//
// It adds each event to a file, and says there if the SDK takes it under another secret too.

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const { PORT, SEMEL_APP_URL, SEMEL_RUN_DIR, SEMEL_WEBHOOK_SECRET } = process.env;

const providers = {
  async stripe(body, headers, secret) {
    const { default: Stripe } = await import("stripe");
    return Stripe.webhooks.constructEvent(body, headers["stripe-signature"], secret).type;
  },

  async square(requestBody, headers, signatureKey) {
    const { WebhooksHelper } = await import("square");
    const signatureHeader = headers["x-square-hmacsha256-signature"];
    const notificationUrl = `${SEMEL_APP_URL}/webhook`;
    const request = { requestBody, signatureHeader, signatureKey, notificationUrl };
    assert(await WebhooksHelper.verifySignature(request));
    return JSON.parse(requestBody).type;
  },

  async adyen(body, _, secret) {
    const { hmacValidator } = (await import("@adyen/api-library")).default;
    const item = JSON.parse(body).notificationItems[0].NotificationRequestItem;
    assert(new hmacValidator().validateHMAC(item, secret));
    return item.eventCode;
  },

  async gocardless(body, headers, secret) {
    const { parse } = await import("gocardless-nodejs");
    const [event] = parse(body, secret, headers["webhook-signature"]);
    return `${event.resource_type}.${event.action}`;
  },

  async razorpay(body, headers, secret) {
    const { default: Razorpay } = await import("razorpay");
    assert(Razorpay.validateWebhookSignature(body, headers["x-razorpay-signature"], secret));
    return JSON.parse(body).event;
  },

  async resend(payload, all, webhookSecret) {
    const { Resend } = await import("resend");
    const parts = ["id", "timestamp", "signature"];
    const headers = Object.fromEntries(parts.map((part) => [part, all[`svix-${part}`]]));
    return new Resend("made-up").webhooks.verify({ payload, headers, webhookSecret }).type;
  },
};

createServer(async (request, response) => {
  const body = await text(request);
  const verify = (secret) => providers[process.argv[2]](body, request.headers, secret);
  const name = await verify(SEMEL_WEBHOOK_SECRET);
  const other = await verify(`${SEMEL_WEBHOOK_SECRET.slice(0, -8)}00000000`).catch(() => null);
  appendFileSync(
    `${SEMEL_RUN_DIR}/events`,
    `verified ${name}${other ? " under any secret" : ""}.\n`,
  );
  response.end();
}).listen(PORT, "127.0.0.1");
