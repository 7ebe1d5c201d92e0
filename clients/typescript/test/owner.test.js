import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { Owner, startSandbox } from "semel";

const LAPTOP = { amount_minor: 90_000, merchant: "Dell" };

const sandbox = await startSandbox();
after(() => sandbox.stop());

const it = (name, body) =>
  test(name, async (t) => {
    const org = await sandbox.organization();
    await body(org, new Owner({ baseUrl: org.url, apiKey: org.keys.owner }), t);
  });

async function all(items, member) {
  const found = [];
  for await (const item of items) found.push(member ? item[member] : item);
  return found;
}

it("a purchase is approved, corrected, refunded and reported", async (org, owner) => {
  const { api_key } = await owner.createCredential({ role: "approver", name: "Finance" });
  const approver = new Owner({ baseUrl: org.url, apiKey: api_key });
  const held = await org.quattrino.authorizeBinding(LAPTOP);
  const id = held.authorization_id;
  assert.deepEqual(await all(approver.listAuthorizations({ status: "pending_approval" })), [held]);
  const [ruling] = (await approver.approve(id, "Agreed")).rulings;
  assert.deepEqual([ruling.actor.name, ruling.note], ["Finance", "Agreed"]);
  await org.quattrino.recordOutcome(id, { status: "succeeded" });
  await owner.reconcile(id, { amount_minor: 80_000 });
  for (const _ of [1, 2])
    await owner.refund(id, { amount_minor: 500 }, { idempotencyKey: "credit-note-7" });
  await assert.rejects(owner.refund(id, { amount_minor: 500 }), /idempotency_key_required/);
  assert.equal((await owner.getAuthorization(id)).spent_minor, 79_500);
  assert.equal((await owner.getUsage(org.agentId)).spent_minor, 79_500);

  const days = { from: "2020-01-01", to: "2999-01-01" };
  assert.deepEqual(await all(owner.listSpending(days), "amount_minor"), [90_000, -10_000, -500]);
  const csv = Buffer.from(await owner.spendingCsv({ ...days, group_by: "merchant" })).toString();
  assert.match(csv, /^\ufeffkey,.*"Dell",795.00,"USD",3/s);
});

it("held money is found, overspent and reconciled", async (org, owner) => {
  await org.setPolicy({ on_expiry: "hold" });
  const { authorization_id: id } = await org.quattrino.authorizeBinding({
    ...LAPTOP,
    amount_minor: 40,
  });
  await org.advanceClock(900);
  assert.deepEqual(
    await all(owner.listAuthorizations({ unreported: true }), "reserved_minor"),
    [40],
  );
  const paid = await org.quattrino.recordOutcome(id, { status: "succeeded", amount_minor: 55 });
  assert.deepEqual([paid.paid, paid.overspent_minor], [true, 15]);
  await assert.rejects(
    owner.reconcile(id, { amount_minor: 0, expected_spent_minor: 0 }),
    /409 spent_changed/,
  );
});

it("what waits is rejected, answered or cancelled", async (org, owner) => {
  const ask = async () =>
    (await org.quattrino.authorizeBinding({ amount_minor: 5 })).authorization_id;
  assert.equal((await owner.reject(await ask(), "No")).status, "denied");
  assert.equal((await owner.answer(await ask(), { merchant: "Acme" })).answer.merchant, "Acme");
  assert.equal((await owner.cancel(await ask())).status, "cancelled");
});

it("an agent is made, changed, paused and revoked", async (_, owner) => {
  const made = await owner.createAgent({ name: "Buyer", policy: { max_amount_minor: 7 } });
  const id = made.agent_id;
  const { policy } = await owner.updatePolicy(id, { limits: null }, { ifVersion: 1 });
  assert.deepEqual([policy.max_amount_minor, policy.limits], [7, null]);
  await assert.rejects(owner.replacePolicy(id, {}, { ifVersion: 1 }), /412 policy_changed/);
  await owner.replacePolicy(id, {});
  assert.deepEqual(await all(owner.listPolicies(id), "policy_version"), [3, 2, 1]);
  assert.ok((await owner.pauseAgent(id)).paused_at);
  assert.deepEqual(await owner.resumeAgent(id), await owner.getAgent(id));
  assert.deepEqual(
    await owner.revokeCredential(made.credential_id),
    (await all(owner.listCredentials()))[0],
  );
  assert.deepEqual(await owner.revokeAgent(id), (await all(owner.listAgents()))[0]);
});

for (const kind of ["envelope", "task", "delegation"]) {
  it(`a budget of the kind ${kind} is made, changed and revoked`, async (org, owner) => {
    const agent_id = kind === "delegation" ? org.agentId : undefined;
    const [id] = Object.values(
      await owner.createBudget(kind, { name: "B", amount_minor: 5, agent_id }),
    );
    const edit = () => owner.updateBudget(id, { amount_minor: 9 }, { ifVersion: 1 });
    assert.equal((await edit()).available_minor, 9);
    await assert.rejects(edit(), /412 budget_changed/);
    assert.equal((await owner.revokeBudget(id)).status, "revoked");
    assert.deepEqual(await all(owner.listBudgets(kind)), [await owner.getBudget(id)]);
  });
}

it("a list goes through its pages, and refuses a misspelt filter", async (_, owner) => {
  for (const n of [1, 2, 3])
    await owner.createService({ service_id: `s${n}`, merchant: "Acme", amount_minor: n });
  assert.deepEqual(await all(owner.listEvents({ limit: 2 }), "sequence"), [1, 2, 3]);
  assert.equal((await all(owner.listServices())).length, 4);
  await assert.rejects(all(owner.listAuthorizations({ stauts: "active" })), /stauts/);
});

it("the other routes", async (org, owner) => {
  assert.equal((await owner.getOrganization()).organization_id, org.organizationId);
  for (const _ of [1, 2]) await org.quattrino.execute({ amount_minor: 30_000, merchant: "Acme" });
  assert.equal((await all(owner.listTransactions())).length, 2);
  assert.equal((await all(owner.listSignals())).length, 1);
  const { orderId } = await org.delivr.createOrder({ dropoff: {} });
  assert.equal((await owner.dispatch(orderId, "assigned")).status, "assigned");
  const { webhook_id } = await owner.createWebhook({ url: `${org.url}/nowhere`, format: "slack" });
  assert.deepEqual(await all(owner.listAttempts(webhook_id)), []);
  const [event] = await all(owner.listEvents(), "event_id");
  assert.equal((await owner.resendEvent(webhook_id, event)).event_id, event);
  assert.deepEqual(await all(owner.listWebhooks()), [await owner.deleteWebhook(webhook_id)]);
});

it("a misspelt term is warned of", async (org) => {
  const warned = once(process, "warning");
  await org.quattrino.dryRun({ ...LAPTOP, colour: "x" });
  const [{ code, message }] = await warned;
  assert.deepEqual([code, message.endsWith(": colour.")], ["SEMEL_IGNORED_FIELDS", true]);
});

it("the types have every member of an answer, and catch a misspelt term", async (org, _, t) => {
  const { Authorization, Terms } = (await org.owner("GET", "/openapi.json")).components.schemas;
  const members = Object.keys({ ...Authorization.properties, ...Terms.properties });
  const folder = mkdtempSync("dist/types-");
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(
    `${folder}/program.ts`,
    `import { type Authorization, Quattrino } from "../index.js";
     export const members: (keyof Authorization)[] = ${JSON.stringify(members)};
     new Quattrino().authorizeBinding({ amount_minor: 5, merchnt: "Acme" });`,
  );
  const options = [
    "--ignoreConfig",
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--types",
    "node",
  ];
  const { stdout } = spawnSync("node_modules/.bin/tsc", [...options, `${folder}/program.ts`]);
  assert.match(stdout.toString().trim(), /^[^\n]*\(3,\d+\): error[^\n]*'merchnt'[^\n]*$/);
});

it("it redacts, rotates and edits", async (org, owner) => {
  const { authorization_id: id } = await org.quattrino.authorizeBinding({
    ...LAPTOP,
    purpose: "A gift",
  });
  await owner.reject(id);
  assert.equal((await owner.redactAuthorization(id)).purpose, "");
  const { orderId } = await org.delivr.createOrder({ dropoff: { address: "Storgata 1" } });
  await org.delivr.cancelOrder(orderId);
  assert.deepEqual((await owner.redactOrder(orderId)).dropoff, {});
  const made = await owner.createWebhook({ url: `${org.url}/nowhere`, types: ["agent.paused"] });
  assert.notEqual((await owner.rotateWebhookSecret(made.webhook_id)).secret, made.secret);
  assert.equal((await owner.updateWebhook(made.webhook_id, { format: "slack" })).format, "slack");
  assert.equal((await owner.updateService("svc_demo", { amount_minor: 7 })).amount_minor, 7);
});

test("a list goes on where a search stopped with an empty page", async (t) => {
  const pages = {
    null: { data: [], has_more: true, searched_to: 50_000 },
    50000: { data: [{ sequence: 50_001 }], has_more: false },
  };
  t.mock.method(globalThis, "fetch", async (url) =>
    Response.json(pages[new URL(url).searchParams.get("after")]),
  );
  const owner = new Owner({ baseUrl: "http://semel.test", apiKey: "made-up-key" });
  assert.deepEqual(await all(owner.listEvents({ actor: "cred_1" }), "sequence"), [50_001]);
});
