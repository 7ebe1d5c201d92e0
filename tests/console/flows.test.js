// The main flows, in Chromium and in Firefox.

import assert from "node:assert/strict";
import { after } from "node:test";
import { CABLE, call, DAY, LAPTOP, PAGES, pay, populate, receiver, refund } from "./activity.js";
import { browser, it } from "./harness.js";
import {
  button,
  confirm,
  fact,
  field,
  fill,
  follow,
  launchFirefox,
  press,
  row,
  secret,
  sees,
  visit,
} from "./support.js";

const firefox = await launchFirefox();
after(() => firefox.close());

function inBoth(name, body) {
  for (const [browserName, using] of Object.entries({ Chromium: browser, Firefox: firefox })) {
    it(`${browserName}: ${name}`, body, { using });
  }
}

const bind = (org, key, terms) =>
  call(org, key, "POST", "/api/v1/authorize", { mode: "binding", ...terms }, crypto.randomUUID());

inBoth(
  "an empty organization says what to do, and an agent is made, paused and revoked",
  async (org, page) => {
    await sees(page, "What to do first", "Make a first purchase");
    assert.equal(await page.getByText("Done", { exact: true }).count(), 0);
    await press(page, "New agent");
    await confirm(page, {
      Name: "Buyer",
      Currency: "eur",
      "Monthly limit": "250",
      "Monthly warning, in percent": "80",
    });
    const key = await secret(page);
    await sees(page.getByRole("listitem").filter({ hasText: "Say what an agent may buy" }), "Done");
    const { currency, agent_id } = await bind(org, key, CABLE);
    assert.equal(currency, "EUR");
    const { policy } = await org.owner("GET", `/api/v1/agents/${agent_id}`);
    const usual = (await org.owner("GET", `/api/v1/agents/${org.agentId}`)).policy;
    const limits = [
      ...usual.limits,
      { period: "month", amount_minor: 25_000, warn_at_percent: 80 },
    ];
    assert.deepEqual(policy, { ...usual, currency, limits });

    await follow(page, "Buyer");
    await press(page, "Pause");
    await sees(page, "€230.01 is unused, but the agent is paused.");
    assert.equal((await bind(org, key, CABLE)).reasons[0].code, "agent_paused");
    await press(page, "Resume");
    await button(page, "Pause").waitFor();
    await press(page, "Issue a key");
    await confirm(page);
    assert.equal((await bind(org, await secret(page), CABLE)).agent_id, agent_id);
    await press(page, "Revoke");
    await confirm(page);
    await sees(page, /^Revoked$/);
    assert.equal((await bind(org, key, CABLE)).error.code, "unauthorized");
  },
);

inBoth("each kind of budget is made, changed and revoked", async (org, page) => {
  const only = async (kind) => (await org.owner("GET", `/api/v1/${kind}s`)).data[0];
  await follow(page, "Budgets");
  await press(page, "New envelope");
  await confirm(page, {
    Name: "Office",
    Amount: "2000",
    Period: "Each month",
    "Who may use it": "Only those listed",
    "First agent": true,
    "Warning, in percent": "90",
  });
  await press(page, "New task");
  await confirm(page, { Name: "Desks", Amount: "500.5", Inside: "Office" });
  await follow(page, "Desks");
  await press(page, "New delegation inside");
  await confirm(page, { Name: "Cables", Amount: "50", For: "First agent" });
  const [envelope, task, delegation] = await Promise.all(
    ["envelope", "task", "delegation"].map(only),
  );
  assert.deepEqual(
    [envelope.amount_minor, envelope.period, envelope.agent_ids, envelope.warn_at_percent],
    [200_000, "month", [org.agentId], 90],
  );
  assert.deepEqual([task.amount_minor, task.parent_id], [50_050, envelope.envelope_id]);
  assert.deepEqual([delegation.agent_id, delegation.parent_id], [org.agentId, task.task_id]);

  for (const [kind, name] of [
    ["delegation", "Cables"],
    ["task", "Desks"],
    ["envelope", "Office"],
  ]) {
    await visit(page, "budgets");
    await follow(page, name);
    const before = await only(kind);
    await press(page, "Edit");
    await confirm(page, {
      Name: `New ${name}`,
      "Allowed merchants": "Only those listed",
      Merchants: "Ikea",
    });
    await sees(page.getByRole("heading"), `New ${name}`);
    assert.deepEqual(await only(kind), {
      ...before,
      name: `New ${name}`,
      merchants: ["Ikea"],
      version: 2,
    });
    await press(page, "Revoke");
    await confirm(page);
    assert.equal((await only(kind)).status, "revoked");
  }
});

inBoth("a key is issued, signs in to approve, and is revoked", async (org, page) => {
  const signIn = async (key) => {
    await press(page, "Sign out");
    await field(page, "Key").fill(key);
    await page.keyboard.press("Enter");
  };
  await follow(page, "Keys");
  await press(page, "Issue a key");
  await confirm(page, { Role: "Approver: also approves, rejects and answers", Name: "Finance" });
  const key = await secret(page);
  await signIn(key);
  await sees(page, "Finance (approver)");
  await follow(page, "Approvals");
  await sees(page, "Nothing waits for you");
  const { authorization_id: id } = await org.quattrino.authorizeBinding(LAPTOP);
  const waiting = org.quattrino.waitForApproval(id);
  await press(page, "Approve");
  await confirm(page, { Note: "Agreed last week" });
  await sees(page, "Approved $899.00 at Framework.");
  const { status, rulings } = await waiting;
  assert.deepEqual(
    [status, rulings[0].actor.name, rulings[0].note],
    ["active", "Finance", "Agreed last week"],
  );

  await signIn(org.keys.owner);
  await follow(page, "Keys");
  await press(row(page, "Finance"), "Revoke");
  await confirm(page);
  await signIn(key);
  await sees(page.getByRole("alert"), "revoked");
});

inBoth(
  "a purchase is rejected, and one question is answered and one refused",
  async (org, page) => {
    const q = org.quattrino;
    await visit(page, "approvals");
    for (const [terms, reason] of [
      [LAPTOP, "Not this quarter"],
      [{ merchant: "Casino" }, "Never"],
    ]) {
      const { authorization_id: id } = await q.authorizeBinding(terms);
      await press(row(page, id), "Reject");
      await confirm(page, { Reason: reason });
      const { status, reasons } = await q.getAuthorization(id);
      assert.deepEqual([status, reasons[0].message.includes(reason)], ["denied", true]);
    }
    await q.authorizeBinding({ merchant: "Amazon" });
    await press(row(page, "Amazon"), "Answer");
    await fill(page, { Amount: "19,99" });
    await page.keyboard.press("Enter");
    await sees(page, "Amount: “19,99” is not an amount in USD");
    await confirm(page, { Amount: "19.9" });
    assert.equal((await q.authorizeBinding({ merchant: "Amazon" })).amount_minor, 1990);
  },
);

inBoth("support finds a purchase, refunds it and reconciles it", async (org, page) => {
  const id = await pay(org, CABLE, { reference: "Receipt-77" });
  await pay(org, { ...CABLE, merchant: "Elsewhere" });
  await follow(page, "Authorizations");
  await sees(page, "Elsewhere");
  await page.getByRole("searchbox").fill("receipt-77 ");
  await page.keyboard.press("Enter");
  await row(page, "Elsewhere").waitFor({ state: "detached" });
  await follow(page, id);
  await press(page, "Record a refund");
  await fill(page, { "Amount refunded": "20" });
  await page.keyboard.press("Enter");
  await sees(page, "Amount refunded must not be more than $19.99.");
  await confirm(page, { "Amount refunded": "5", Reason: "Too short", Reference: "RMA-9" });
  await sees(
    page,
    "$5.00 came back. Reason: “Too short”. Reference: “RMA-9”. $14.99 counts as spent.",
  );
  await press(page, "Reconcile");
  await confirm(page, { "Really spent": "16.50", Note: "Postage" });
  await sees(page, "Note: “Postage”. $16.50 counts as spent.");
  assert.deepEqual(
    [await fact(page, "Counts as spent"), await fact(page, "Refunded")],
    ["$16.50", "$5.00"],
  );
  const { spent_minor, refunded_minor } = await org.quattrino.getAuthorization(id);
  assert.deepEqual([spent_minor, refunded_minor], [1650, 500]);
});

inBoth("spending is charted by day for each agent, merchant and budget", async (org, page) => {
  await org.owner("POST", "/_sandbox/clock", { advance_to: "2100-03-01T09:00:00Z" });
  const { task_id } = await org.owner("POST", "/api/v1/tasks", {
    name: "Desks",
    amount_minor: 90_000,
  });
  const id = await pay(org, { amount_minor: 30_000, merchant: "Ikea", task_id });
  await org.advanceClock(2 * DAY);
  await pay(org, CABLE);
  await org.advanceClock(DAY);
  await refund(org, id, { amount_minor: 10_000 });
  const drawn = (scope) => scope.getByRole("img").first().getAttribute("aria-label");
  const [first, third, fourth] = [
    "Mar 1, 2100: $300.00",
    "Mar 3, 2100: $19.99",
    "Mar 4, 2100: -$100.00",
  ];

  await visit(page, "spending");
  await sees(page, "$219.99");
  assert.equal(
    await drawn(page.locator(".chart")),
    `Spending in USD by day. ${first}; ${third}; ${fourth}`,
  );
  const [up, , down] = await page
    .locator(".chart i")
    .evaluateAll((columns) => columns.map((i) => i.getBoundingClientRect().toJSON()));
  assert.ok(Math.abs(up.height - 3 * down.height) < 1 && Math.abs(up.bottom - down.top) < 1);
  for (const [by, name, days] of [
    ["Merchant", "Amazon", third],
    ["Budget", "Desks", `${first}; ${fourth}`],
    ["Agent", "First agent", `${first}; ${third}; ${fourth}`],
  ]) {
    await page.getByRole("combobox", { name: "By" }).selectOption(by.toLowerCase());
    await sees(page, `By ${by.toLowerCase()}`);
    assert.equal(await drawn(row(page, name)), `By day. ${days}`);
  }
});

inBoth("a webhook is made, fails, is resent and is removed", async (org, page) => {
  const url = await receiver(410);
  await follow(page, "Webhooks");
  await press(page, "New webhook");
  await confirm(page, { URL: url, Events: "Only those listed", "Order placed": true });
  assert.match(await secret(page), /^whsec_/);
  await follow(page, url);
  await org.quattrino.authorizeBinding(CABLE);
  await org.delivr.createOrder({ externalRef: "order-1001" });
  await sees(page, "Its receiver answered 410");
  await press(row(page, "Failed"), "Resend");
  await sees(row(page, "Delivered"), "200");
  assert.equal(await page.locator("tbody tr").count(), 2);
  const [{ event_id }] = (await org.owner("GET", "/api/v1/events?type=authorization.decided")).data;
  await press(page, "Send an event");
  await confirm(page, { "Event id": event_id });
  await sees(row(page, event_id), "Delivered");
  await press(page, "Remove");
  await confirm(page);
  await sees(page, "No webhooks yet");
});

inBoth("an answer is lost, and the timeline follows it to its replay", async (org, page) => {
  await follow(page, "Faults and clock");
  await press(page, "Arm a fault");
  await confirm(page);
  await follow(page, "Retries");
  const bound = await org.quattrino.authorizeBinding(CABLE, { idempotencyKey: "order-1001" });
  const attempts = page.locator("li.attempt");
  await sees(attempts.nth(1), "200 AUTHORIZED");
  const [lost, replay] = await attempts.allInnerTexts();
  assert.match(lost, /No answer\s+Fresh\s+Connection closed after the commit\s+Committed/);
  assert.match(replay, /\+[\d.]+ m?s\s+200 AUTHORIZED\s+Replay\s+Wrote nothing/);
  await sees(page, "No retry broke a rule");
  await follow(page, bound.authorization_id);
  await sees(page, "The decision: authorized.");
});

inBoth("an upstream is added, and its traffic is judged", async (org, page) => {
  await follow(page, "Upstreams");
  await press(page, "Add an upstream");
  await confirm(page, { URL: "stub", "Fields to ignore": "sent_at" });
  const proxy = await row(page, "stub").locator("code").innerText();
  await org.quattrino.authorizeBinding(CABLE);
  await org.arm({ when: "after_commit", do: "error", status: 502 });
  for (const key of ["attempt-1", "attempt-2"]) {
    const [headers, body] = [
      { "Idempotency-Key": key, "Content-Type": "application/json" },
      `{"sent_at": "${key}"}`,
    ];
    await fetch(`${proxy}/v1/charges`, { method: "POST", headers, body });
  }
  await follow(page, "See its timelines");
  await sees(
    page,
    "POST /v1/charges at stub · 1 attempt",
    "A retry broke a rule",
    "2 upstream writes",
    /^stub_/,
  );
  assert.equal(await page.locator("article").count(), 2);
  assert.equal(await page.getByRole("link", { name: /^stub_/ }).count(), 0);
});

inBoth("every page loads, and a double click steps an order once", async (org, page) => {
  const addresses = await populate(org);
  for (const address of addresses) {
    await visit(page, address);
    assert.doesNotMatch(await page.title(), /^Not /, address);
    assert.doesNotMatch(
      await page.locator("main").innerText(),
      /undefined|NaN|\[object|Not found/,
      address,
    );
  }
  const menu = await page
    .locator("nav a")
    .evaluateAll((links) => links.map((a) => a.hash.slice(2)));
  assert.deepEqual(menu, PAGES);

  const address = addresses.find((one) => one.startsWith("orders?"));
  await visit(page, address);
  await button(page, "Mark as assigned").dblclick({ delay: 120 });
  await visit(page, address);
  assert.equal(await fact(page, "Status"), "Assigned");
});
