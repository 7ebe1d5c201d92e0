// What approvers and owners are shown before they agree to something.

import assert from "node:assert/strict";
import { CABLE, call, issue, LAPTOP, pay } from "./activity.js";
import { browser, it } from "./harness.js";
import {
  confirm,
  dialog,
  fact,
  field,
  fill,
  NARROW,
  open,
  press,
  row,
  sees,
  visit,
} from "./support.js";

const policyOf = async (org) => (await org.owner("GET", `/api/v1/agents/${org.agentId}`)).policy;

it("an approval shows every term and the total, on its card and in its dialog", async (org, page) => {
  const make = (kind, name, more) =>
    org.owner("POST", `/api/v1/${kind}`, { name, amount_minor: 900_000, ...more });
  await org.owner("POST", "/api/v1/services", {
    service_id: "seats",
    merchant: "Linear",
    amount_minor: 45_000,
  });
  const parts = [
    { amount_minor: 40_000, merchant: "Linear EU", purpose: "Licence" },
    { amount_minor: 5000, action_type: "support" },
  ];
  const task = {
    max_amount_minor: 77_700,
    merchants: ["Linear", "Linear EU"],
    description: "Pick a tracker",
  };
  // Each term, with what must be shown for it.
  const terms = {
    amount_minor: [45_000, "$450.00"],
    currency: ["USD", "$"],
    merchant: ["Linear", "at Linear"],
    action_type: ["subscribe", "subscribe"],
    action_class: ["software", "software"],
    purpose: ["Plan the work", "Plan the work"],
    service_id: ["seats", "seats"],
    task: [
      { ...task, expires_at: "2101-05-06T12:00:00Z" },
      "$777.00",
      "Linear, Linear EU",
      "Pick a tracker",
      "May 6, 2101",
    ],
    commitment: ["INSTALLMENTS", "Installments"],
    recurring: [{ interval: "monthly", max_occurrences: 36 }, "monthly", "36 times", "$16,200.00"],
    disclosures: [["phone", "passport"], "phone, passport"],
    execution: ["external", "The agent"],
    delegated_authority_id: [
      (await make("delegations", "Tools", { agent_id: org.agentId })).delegated_authority_id,
      "Tools",
    ],
    task_id: [(await make("tasks", "Migration")).task_id, "Migration"],
    envelope_id: [(await make("envelopes", "Office")).envelope_id, "Office"],
    subactions: [parts, "$400.00 at Linear EU · Licence", "$50.00 · support"],
    attributes: [{ plan: { tier: "gold" }, renews: false }, "plan.tier: gold", "renews: false"],
    fulfillment: [{ country: "NO", city: "Bergen" }, "country: NO", "city: Bergen"],
    proof_audience: ["shop.example", "shop.example"],
    ttl_seconds: [5400, "1 hour 30 minutes"],
  };
  const { schemas } = (await org.owner("GET", "/openapi.json")).components;
  assert.deepEqual(Object.keys(terms).sort(), Object.keys(schemas.Terms.properties).sort());
  await org.quattrino.authorizeBinding(
    Object.fromEntries(Object.entries(terms).map(([name, [sent]]) => [name, sent])),
  );
  await org.quattrino.authorizeBinding({ amount_minor: 900, merchant: "Gym", recurring: true });

  await visit(page, "approvals");
  await sees(row(page, "Gym"), "$9.00 at Gym, again and again with no end", "No end, so no total");
  await press(row(page, "Linear"), "Approve");
  for (const text of [await dialog(page).innerText(), await row(page, "Linear").innerText()]) {
    const absent = Object.values(terms).flatMap(([, ...shown]) =>
      shown.filter((one) => !text.includes(one)),
    );
    assert.deepEqual(absent, []);
  }
});

it("an approval that is not the last, or that ends in a denial, says so", async (org, page) => {
  await org.setPolicy({ approvals_required: 2 });
  await org.quattrino.authorizeBinding(LAPTOP);
  const first = await open(browser, org, { key: await issue(org, "approver", "Finance") });
  await visit(first, "approvals");
  await press(first, "Approve");
  await confirm(first);
  await sees(first, "It still waits. It has 1 of 2 approvals, from Finance (approver).");
  await first.close();

  await org.setPolicy({ approvals_required: 2, blocked_merchants: ["Framework"] });
  await visit(page, "approvals");
  await sees(page, "It has 1 of 2 approvals");
  await press(page, "Approve");
  await confirm(page);
  await sees(dialog(page), "$899.00 at Framework was denied instead", "blocked");
});

it("a question is counted, and its dialog names the purchase and labels what it lacks", async (org, page) => {
  await org.quattrino.authorizeBinding(LAPTOP);
  await org.setPolicy({
    required_terms: ["attributes.cost_center", "disclosures", "task_id"],
    fulfillment_countries: ["NO"],
  });
  await org.owner("POST", "/api/v1/tasks", { name: "Desks", amount_minor: 9000 });
  await org.quattrino.authorizeBinding(CABLE);
  await visit(page, "approvals");
  assert.equal(await page.locator("nav .badge").innerText(), "2");
  await press(page, "Answer");
  await sees(dialog(page), "$19.99 at Amazon", "USB-C cable", "First agent");
  await confirm(page, {
    "Cost center": "R&D",
    Task: "Desks",
    Disclosures: "name\nemail",
    "Country to deliver to": "NO",
  });
  const { decision, attributes, disclosures } = await org.quattrino.authorizeBinding(CABLE);
  assert.deepEqual(
    [decision, attributes, disclosures],
    ["AUTHORIZED", { cost_center: "R&D" }, ["name", "email"]],
  );
});

it("a policy is edited in its own decimals, and what was not touched stays", async (org, page) => {
  const limits = [{ period: "week", amount_minor: 7, warn_at_percent: 50 }];
  await org.setPolicy({
    currency: "KWD",
    limits,
    fulfillment_countries: [],
    blocked_actions: [" two\nlines"],
  });
  const before = await policyOf(org);
  await visit(page, `agents?id=${org.agentId}`);
  await sees(page, /KWD\s0\.007/);
  await press(page, "Edit policy");
  await confirm(page, { "Approval above": "1.005", "Blocked merchants": "Acme Inc.\n\n Casino " });
  const changes = { approval_above_minor: 1005, blocked_merchants: ["Acme Inc.", "Casino"] };
  assert.deepEqual(await policyOf(org), { ...before, ...changes });

  // An amount is read again in the new currency, in which three decimals look like thousands.
  await press(page, "Edit policy");
  await fill(page, { Currency: "JPY", "Approval above": "5", "Weekly limit": "" });
  await press(dialog(page), "Save");
  await sees(dialog(page), "“100.000” could mean 100000 or 100.");
  await confirm(page, { "Most for a purchase": "100" });
  const inYen = { currency: "JPY", max_amount_minor: 100, approval_above_minor: 5, limits: [] };
  assert.deepEqual(await policyOf(org), { ...before, ...changes, ...inYen });
});

it("the second of two tabs is told that the policy changed, and keeps what was typed", async (org, page) => {
  const other = await open(browser, org);
  for (const tab of [page, other]) {
    await visit(tab, `agents?id=${org.agentId}`);
    await press(tab, "Edit policy");
  }
  await confirm(other, {
    "Approval above": "75",
    "Weekly limit": "900",
    "Most for a purchase": "80",
  });
  await other.close();
  const theirs = await policyOf(org);
  await fill(page, { "Most for a purchase": "60", "Daily limit": "120" });
  await press(page, "Save");
  await sees(
    dialog(page),
    "the policy changed meanwhile: Most for a purchase, Weekly limit, Approval above.",
  );
  assert.deepEqual(await policyOf(org), theirs);
  const labels = ["Most for a purchase", "Daily limit", "Weekly limit", "Approval above"];
  const shown = await Promise.all(labels.map((label) => field(page, label).inputValue()));
  assert.deepEqual(shown, ["60", "120", "900.00", "75.00"]);
  await confirm(page);
  const limits = [
    { period: "day", amount_minor: 12_000 },
    { period: "week", amount_minor: 90_000 },
  ];
  assert.deepEqual(await policyOf(org), { ...theirs, max_amount_minor: 6000, limits });
});

it("a list that allows everything is told from one that allows nothing", async (org, page) => {
  await org.setPolicy({ allowed_merchants: null, disclosures: null, fulfillment_countries: [] });
  await visit(page, `agents?id=${org.agentId}`);
  const labels = ["Allowed merchants", "Disclosures without approval", "Countries to deliver to"];
  assert.deepEqual(await Promise.all(labels.map((label) => fact(page, label))), [
    "Any",
    "Any",
    "None at all",
  ]);
  await press(page, "Edit policy");
  await confirm(page, {
    "Allowed merchants": "Only those listed",
    "Countries to deliver to": "Any",
  });
  const { allowed_merchants, disclosures, fulfillment_countries } = await policyOf(org);
  assert.deepEqual([allowed_merchants, disclosures, fulfillment_countries], [[], null, null]);
});

it("what is available allows for the budgets above", async (org, page) => {
  const make = (kind, terms) => org.owner("POST", `/api/v1/${kind}`, terms);
  const { envelope_id } = await make("envelopes", { name: "Office", amount_minor: 10_000 });
  await make("tasks", { name: "Desks", amount_minor: 9000, envelope_id });
  await org.setPolicy({ envelope_id });
  const id = await pay(org, { amount_minor: 7000, merchant: "Ikea" });
  await visit(page, "budgets");
  assert.equal(await fact(row(page, "Desks"), "Available"), "$30.00");
  await sees(row(page, "Desks"), "$90.00 is unused, but a budget or an agent above it has less.");
  await visit(page, "agents");
  assert.equal(await fact(page, "Available"), "$30.00");
  await org.owner("POST", `/api/v1/authorizations/${id}/reconcile`, { amount_minor: 12_000 });
  await visit(page, `budgets?id=${envelope_id}`);
  await sees(page, "Overdrawn by $20.00.");
});

it("a cancel says what still counts as spent, also where unreported money is charged", async (org, page) => {
  await org.setPolicy({ on_expiry: "charge" });
  const bind = async () => (await org.quattrino.authorizeBinding(CABLE)).authorization_id;
  const agentCancels = (id) =>
    call(org, org.keys.agent, "POST", `/api/v1/authorizations/${id}/cancel`);
  for (const [meanwhile, spent] of [
    [() => {}, "$0.00"],
    [agentCancels, "$19.99"],
  ]) {
    const id = await bind();
    await visit(page, `authorizations?id=${id}`);
    await press(page, "Cancel it");
    assert.doesNotMatch(await dialog(page).innerText(), /free/);
    await meanwhile(id);
    await confirm(page);
    await sees(page, `Cancelled. ${spent} counts as spent.`);
    await sees(page.locator("main li", { hasText: "Cancelled" }), `${spent} counts as spent.`);
  }
});

it(
  "a signal can be read on a phone, where the menu counts what waits",
  async (org, page) => {
    const chair = () => org.quattrino.authorizeBinding({ amount_minor: 26_000, merchant: "Ikea" });
    const ids = [(await chair()).authorization_id, (await chair()).authorization_id];
    await org.quattrino.authorizeBinding({ merchant: "Amazon" });
    await press(page, "Menu 1");
    await page.getByRole("link", { name: "Signals" }).press("Enter");
    await sees(row(page, "Split amount"), "Ikea", "First agent", /\d:\d\d:\d\d/);
    await press(page, "2 requests");
    await sees(dialog(page), ...ids);
    const { height } = await page.getByRole("link", { name: ids[0] }).boundingBox();
    assert.ok(height < 20, "an id is on one line");
    assert.equal(await page.getByRole("navigation").count(), 0);
  },
  { viewport: NARROW },
);
