// Something for every page of the console to show.

import { once } from "node:events";
import { createServer } from "node:http";
import { Delivr } from "semel";

export const PAGES = (
  "retries controls upstreams approvals authorizations orders spending signals events " +
  "agents budgets services keys webhooks start reference"
).split(" ");

export const CABLE = { amount_minor: 1999, merchant: "Amazon", purpose: "USB-C cable" };
export const LAPTOP = { amount_minor: 89_900, merchant: "Framework", purpose: "A laptop" };
export const DAY = 86_400;

/** A request with any key. Gives the answer's body. */
export async function call({ url }, key, method, path, body, idempotencyKey) {
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  if (idempotencyKey) headers["idempotency-key"] = idempotencyKey;
  return (await fetch(url + path, { method, headers, body: JSON.stringify(body) })).json();
}

export async function issue(org, role, name) {
  return (await org.owner("POST", "/api/v1/credentials", { role, name })).api_key;
}

export async function pay(org, terms, report = {}, idempotencyKey = crypto.randomUUID()) {
  const { authorization_id: id } = await org.quattrino.authorizeBinding(terms, { idempotencyKey });
  await org.quattrino.recordOutcome(id, { status: "succeeded", ...report });
  return id;
}

export function refund(org, id, body) {
  const path = `/api/v1/authorizations/${id}/refunds`;
  return call(org, org.keys.owner, "POST", path, body, crypto.randomUUID());
}

/** A webhook's receiver, which answers with each of `statuses` and then with 200. */
export async function receiver(...statuses) {
  const server = createServer((_, response) => response.writeHead(statuses.shift() ?? 200).end());
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/events`;
}

/** One key meets a 503, loses its answer, is replayed, and is then used for another amount. */
export async function retryAndReuse(org, terms, idempotencyKey) {
  const bind = (terms) => org.quattrino.authorizeBinding(terms, { idempotencyKey });
  await org.arm({ when: "before", do: "error", status: 503, retry_after_seconds: 0 });
  await org.arm({ when: "after_commit", do: "close", key: idempotencyKey });
  await bind(terms);
  await bind({ ...terms, amount_minor: 2999 }).catch(() => {});
}

/** `text` is put in each name. Gives the address of every page, and of one record of each kind. */
export async function populate(org, text = "") {
  const { quattrino: q, delivr } = org;
  const named = (terms) => ({
    ...terms,
    merchant: terms.merchant && terms.merchant + text,
    purpose: `${terms.purpose ?? "Office kit"}${text}`,
  });
  const bind = (terms, key) => q.authorizeBinding(named(terms), { idempotencyKey: key + text });
  const make = (kind, name, terms) =>
    org.owner("POST", `/api/v1/${kind}`, { name: name + text, ...terms });

  await org.owner("POST", "/_sandbox/clock", { advance_to: "2100-03-01T09:00:00Z" });
  const office = { amount_minor: 300_000, period: "month", warn_at_percent: 80 };
  const { envelope_id } = await make("envelopes", "Office", office);
  const { task_id } = await make("tasks", "Two monitors", { amount_minor: 80_000, envelope_id });
  await make("delegations", "Cables", { amount_minor: 5000, agent_id: org.agentId });
  const policy = { currency: "JPY", allowed_merchants: [`Muji${text}`] };
  const { agent_id } = await make("agents", "Tokyo buyer", { policy });
  await org.owner("PATCH", `/api/v1/agents/${agent_id}/policy`, { approvals_required: 2 });
  const approver = await issue(org, "approver", `Finance${text}`);
  const service = { service_id: "lookup", merchant: `Maps${text}`, amount_minor: 250 };
  await org.owner("POST", "/api/v1/services", service);

  for (const [n, merchant] of ["Staples", "Hetzner", "Staples", "Figma", "Hetzner"].entries()) {
    await pay(org, named({ amount_minor: 4000 + ((n * 7919) % 30_000), merchant, envelope_id }));
    await org.advanceClock((1 + (n % 3)) * DAY);
  }
  const monitor = { amount_minor: 59_900, merchant: "Dell", task_id };
  const { authorization_id: paid } = await bind(monitor, "monitor-1");
  await call(org, approver, "POST", `/api/v1/authorizations/${paid}/approve`, {
    note: `Fine${text}`,
  });
  await q.recordOutcome(paid, { status: "succeeded", reference: `receipt-77${text}` });
  await org.advanceClock(2 * DAY);
  await refund(org, paid, { amount_minor: 9900, reason: `A dead pixel${text}` });
  await call(org, org.keys.agent, "POST", "/api/v1/agent/services/lookup/purchase", {}, "lookup-1");

  const webhook = { url: await receiver(500), types: ["order.placed"] };
  const { webhook_id } = await org.owner("POST", "/api/v1/webhooks", webhook);
  for (const key of ["chair-1001", "chair-1002"])
    await bind({ amount_minor: 26_000, merchant: "Ikea" }, key);
  await bind(LAPTOP, "laptop-1001");
  const recurring = { interval: `monthly${text}`, max_occurrences: 36 };
  const terms = { recurring, disclosures: [`phone${text}`], attributes: { [`seats${text}`]: 5 } };
  await bind({ amount_minor: 45_000, merchant: "Linear", ...terms }, "licence-1001");
  await bind({ amount_minor: 4500 }, "coffee-1001");
  const { orderId } = await delivr.createOrder(
    { externalRef: `order-1001${text}`, dropoff: { address: `Storgata 1, Oslo${text}` } },
    { idempotencyKey: Delivr.keyFor("order-1001") },
  );

  await org.addUpstream("stub");
  await retryAndReuse(org, named(CABLE), `order-1001${text}`);
  const records = {
    authorizations: paid,
    orders: orderId,
    agents: agent_id,
    budgets: task_id,
    webhooks: webhook_id,
  };
  return [...PAGES, ...Object.entries(records).map(([page, id]) => `${page}?id=${id}`)];
}
