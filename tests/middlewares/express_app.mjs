// express-idempotency, whose only store of its own is in memory.

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { getSharedIdempotencyService, idempotency } from "express-idempotency";

const app = express();
app.post("/orders", express.json(), idempotency(), async (request, response) => {
  if (getSharedIdempotencyService().isHit(request)) return;
  const { amount } = request.body;
  if (amount === undefined) return response.status(400).json({ error: "amount is required" });
  const id = randomUUID();
  await sleep(20);
  appendFileSync(`${process.env.SEMEL_RUN_DIR}/orders`, `${id}\n`);
  await sleep(20);
  response.status(201).location(`/orders/${id}`).json({ id, amount });
});
app.listen(process.env.PORT, "127.0.0.1");
