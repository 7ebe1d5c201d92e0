// What a page says is what the server does.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import { CABLE, call, DAY, issue, LAPTOP, pay } from "./activity.js";
import { browser, it, sandbox } from "./harness.js";
import {
  button,
  confirm,
  dialog,
  fact,
  field,
  fill,
  follow,
  open,
  press,
  row,
  sees,
  visit,
} from "./support.js";

const ONLY = { "Who may use it": "Only those listed" };

const envelope = (org, terms) =>
  org.owner("POST", "/api/v1/envelopes", { name: "Office", amount_minor: 100_000, ...terms });
const decision = async (org, amount_minor) =>
  (await org.quattrino.authorizeBinding({ amount_minor, merchant: "Ikea" })).decision;

it("an envelope that is made for an agent limits it", async (org, page) => {
  await visit(page, "start");
  await press(page, "New envelope");
  await confirm(page, { Name: "Office", Amount: "100", ...ONLY, "First agent": true });
  assert.deepEqual(
    [await decision(org, 40_000), await decision(org, 9000)],
    ["DENIED", "AUTHORIZED"],
  );
  await sees(page.locator("li", { hasText: "Share a budget" }), "Done");
});

it("an envelope that limits nobody is not called done, and takes no other's place", async (org, page) => {
  const { envelope_id } = await envelope(org);
  await visit(page, "start");
  const step = await page.locator("li", { hasText: "Share a budget" }).innerText();
  assert.match(step, /^Share a budget\s+An envelope.*none limits an agent/);
  await org.setPolicy({ envelope_id });
  await press(page, "New envelope");
  await fill(page, { Name: "Travel", Amount: "9000", ...ONLY, "First agent": true });
  await press(dialog(page), "Make the envelope");
  await sees(dialog(page), "The policy of First agent names another envelope");
  await confirm(page, { "What counts in it": "Only purchases that name it" });
  assert.equal(
    (await org.owner("GET", `/api/v1/agents/${org.agentId}`)).policy.envelope_id,
    envelope_id,
  );
});

it("a budget lists the agents that a policy binds, and says that unticking leaves them", async (org, page) => {
  const { envelope_id } = await envelope(org, { agent_ids: [org.agentId] });
  await org.setPolicy({ envelope_id });
  await visit(page, `budgets?id=${envelope_id}`);
  await press(page, "Edit");
  await sees(dialog(page), /Unticking does not remove .*: First agent\./);
  await confirm(page, { "First agent": false });
  await visit(page, `budgets?id=${envelope_id}`);
  assert.equal(await fact(page, "Counts every purchase of"), "First agent");
});

it("an agent that its envelope stops is not shown as active, and a useless budget says so", async (org, page) => {
  await envelope(org, { name: "Nobody's", agent_ids: [] });
  await envelope(org, { name: "In yen", currency: "JPY" });
  const { envelope_id } = await envelope(org);
  await org.setPolicy({ envelope_id });
  await org.owner("POST", `/api/v1/envelopes/${envelope_id}/revoke`);
  await visit(page, "budgets");
  await sees(row(page, "Nobody's"), "No agent may use it.");
  await sees(row(page, "In yen"), "cannot be used by First agent");
  await visit(page, `agents?id=${org.agentId}`);
  await sees(page, /^Blocked$/, "since its envelope is revoked");
  await press(page, "Edit policy");
  assert.equal(
    await field(dialog(page), "Envelope").locator(":checked").innerText(),
    "Office (revoked)",
  );
});

it("a card shows the count of approvals that will be applied", async (org, page) => {
  await org.setPolicy({ approvals_required: 2 });
  const { authorization_id: id } = await org.quattrino.authorizeBinding(LAPTOP);
  await org.setPolicy({ approvals_required: 1 });
  await visit(page, "approvals");
  assert.doesNotMatch(await row(page, "Framework").innerText(), /of 2/);
  await press(page, "Approve");
  await sees(dialog(page), "Yours is the last approval.");
  await press(page, "Back");

  await org.setPolicy({ approvals_required: 3 });
  await sees(page, "It has 0 of 3 approvals.");
  await press(page, "Approve");
  await sees(dialog(page), "It needs 2 more approvals after yours.");
  await confirm(page);
  await sees(row(page, "Framework"), "It has 1 of 3 approvals");
  assert.equal(await button(page, "Approve").count(), 0);
  await org.setPolicy({ approvals_required: 1 });
  await press(page, "Approve");
  await confirm(page);
  assert.equal((await org.quattrino.getAuthorization(id)).status, "active");
});

it("a card says when approving will deny the purchase", async (org, page) => {
  const { envelope_id } = await envelope(org);
  await org.quattrino.authorizeBinding({ ...LAPTOP, envelope_id });
  await visit(page, "approvals");
  assert.equal(await page.getByText("will deny it").count(), 0);
  await org.owner("POST", `/api/v1/agents/${org.agentId}/pause`);
  await sees(row(page, "Framework"), "approving will deny it", "The agent is paused.");
  await org.owner("POST", `/api/v1/agents/${org.agentId}/resume`);
  await pay(org, { amount_minor: 40_000, merchant: "Ikea", envelope_id });
  await press(page, "Approve");
  await sees(dialog(page), "approving will deny it", "Office");
});

it("a story names the approver who rejected with no reason", async (org, page) => {
  const { authorization_id: id } = await org.quattrino.authorizeBinding(LAPTOP);
  const approver = await issue(org, "approver", "Finance");
  await call(org, approver, "POST", `/api/v1/authorizations/${id}/reject`, {});
  await visit(page, `authorizations?id=${id}`);
  assert.match(await fact(page, "Why"), /rejected by the approver "Finance"/);
});

it(
  "a story dates an expiry by when it came, and not by when it was written down",
  async (org, page) => {
    await org.owner("POST", "/_sandbox/clock", {
      advance_to: "2100-03-01T09:00:00Z",
      frozen: true,
    });
    const { authorization_id: id } = await org.quattrino.authorizeBinding(CABLE);
    await org.advanceClock(3 * DAY);
    await visit(page, `authorizations?id=${id}`);
    assert.match(
      await page.locator("li", { hasText: /^Expired/ }).innerText(),
      /Mar 1, 2100, 9:15/,
    );
  },
  { timezoneId: "UTC" },
);

it("a webhook shows its pause and its attempts' events, and a reset ends the pause", async (org, page) => {
  const answers = [429];
  const server = createServer((_, response) =>
    response.writeHead(answers.shift() ?? 200, { "retry-after": "600" }).end(),
  );
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const hook = {
    url: `http://127.0.0.1:${server.address().port}/`,
    types: ["authorization.decided"],
  };
  const { webhook_id } = await org.owner("POST", "/api/v1/webhooks", hook);
  const { authorization_id: id } = await org.quattrino.authorizeBinding(CABLE);
  await visit(page, `webhooks?id=${webhook_id}`);
  await sees(page, /^Paused$/, "asked for a wait");
  await follow(page, "Authorization decided");
  await sees(page.locator("tbody"), id);

  await visit(page, "retries");
  await press(page, "Start again");
  await confirm(page);
  await org.quattrino.authorizeBinding(CABLE);
  await visit(page, `webhooks?id=${webhook_id}`);
  await sees(page, /^Delivered$/, /^Active$/);
});

it("signing out leaves no notice", async (org, page) => {
  await org.quattrino.authorizeBinding(LAPTOP);
  await visit(page, "approvals");
  await press(page, "Approve");
  await confirm(page);
  await sees(page, "Approved $899.00 at Framework.");
  await press(page, "Sign out");
  await sees(page, "Sign in");
  assert.doesNotMatch(await page.locator("body").innerText(), /Framework/);
});

/** In Oslo, with purchases from half past midnight on 1 November. The browser is in Los Angeles. */
function inNovember(name, body) {
  test(name, async (t) => {
    const org = await sandbox.organization({ time_zone: "Europe/Oslo" });
    for (const [advance_to, merchant, amount_minor] of [
      ["2100-10-15T12:00:00Z", "Bolt", 100],
      ["2100-10-31T23:30:00Z", "Bolt", 200],
      ["2100-11-10T12:00:00Z", "Bolt Food", 400],
      ["2100-12-02T12:00:00Z", "Bolt", 800],
    ]) {
      await org.owner("POST", "/_sandbox/clock", { advance_to });
      await pay(org, { merchant, amount_minor, attributes: { team: `Team ${amount_minor}` } });
    }
    const page = await open(browser, org, { timezoneId: "America/Los_Angeles" });
    t.after(() => page.close());
    await visit(page, "spending?from=2100-11-01&to=2100-11-30&by=merchant");
    await body(page);
  });
}

const entries = (page) => page.locator("section[data-key^=Entries] tbody tr").allInnerTexts();

inNovember("a merchant's link shows just that merchant, on the same days", async (page) => {
  await page.getByRole("link", { name: "Bolt", exact: true }).first().press("Enter");
  await sees(page, "Only Bolt is shown.");
  assert.equal(await page.locator(".total").innerText(), "$2.00");
  assert.equal((await entries(page)).length, 1);
});

inNovember("entries are dated by the organization's days", async (page) => {
  assert.match((await entries(page))[0], /^Nov 1, 2100/);
});

inNovember("a download has the dates that are typed, also without Show", async (page) => {
  await field(page, "From").fill("2100-10-01");
  await field(page, "To").fill("2100-10-31");
  const downloading = page.waitForEvent("download");
  await press(page, "Download the entries as CSV");
  const lines = readFileSync(await (await downloading).path(), "utf8")
    .trim()
    .split("\n");
  assert.deepEqual(
    lines.slice(1).map((line) => line.match(/[\d-]+/)[0]),
    ["2100-10-15"],
  );
});

inNovember("last month is a link away, and sums can be by an attribute", async (page) => {
  await visit(page, "spending?by=attribute&attribute=team");
  await sees(page, "Team 800");
  await follow(page, "Last month");
  await sees(page, "Team 200", "Team 400", "$6.00");
});

it("a search puts an exact match first, finds a number with its sign, and names its filters", async (org, page) => {
  const exact = await pay(org, { ...CABLE, merchant: "Ikea" }, { reference: "bolt" });
  for (let n = 0; n < 26; n++) await pay(org, { amount_minor: 1 + n, merchant: "Bolt Food" });
  await visit(page, "authorizations?q=bolt");
  assert.match(await page.locator("tbody tr").first().innerText(), new RegExp(exact));
  await visit(page, "authorizations?q=bolt&status=denied");
  await sees(page, "The other filters apply too.");
  await visit(page, "authorizations?from=0026-01-01");
  await sees(page, /^From must/);

  const dropoff = { address: "Storgata 1", name: "Reception" };
  await org.delivr.createOrder({
    externalRef: "#SO-1001",
    dropoff,
    parcels: [{ weightGrams: 900 }],
  });
  await visit(page, "orders?q=SO-1001");
  await follow(page, /^ord_/);
  await sees(page, "name: Reception", "weightGrams: 900");
  await visit(page, "reference?q=create+order");
  await sees(page, "Place an order");
});

it("a signal shows its amounts and their sum, and namesakes are told apart", async (org, page) => {
  const twin = await org.owner("POST", "/api/v1/agents", { name: "First agent" });
  for (const amount of [26_000, 27_000]) await decision(org, amount);
  await visit(page, "signals");
  await sees(page, `First agent (${org.agentId})`);
  await press(page, "2 requests");
  await sees(dialog(page), "Together they ask for $530.00.", "$260.00", "$270.00");
  await visit(page, "agents");
  await sees(page, `First agent (${twin.agent_id})`);
});

it("the owner erases a purchase's personal data, and finds that among the events", async (org, page) => {
  const id = await pay(org, CABLE);
  await visit(page, `authorizations?id=${id}`);
  await press(page, "Erase personal data");
  await confirm(page);
  await sees(page, "Personal data erased");
  assert.equal((await org.quattrino.getAuthorization(id)).purpose, "");
  const { caller } = await org.owner("GET", "/api/v1/organization");
  await visit(page, `events?actor=${caller.credential_id}`);
  assert.match(
    await page.locator("tbody").innerText(),
    /^Authorization redacted[^\t]*\t[^\t]*\t[^\t]*\t[^\t]*$/,
  );
});
