// Finding a record, reading its story, and what happens when an address leads nowhere.

import assert from "node:assert/strict";
import { exec, execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { CABLE, call, issue, LAPTOP, pay, populate, refund } from "./activity.js";
import { browser, delay, init, intercept, it, newFile, sandbox, start } from "./harness.js";
import { confirm, dialog, fact, field, follow, open, press, sees, visit } from "./support.js";

/** Gives the table's rows. */
async function search(page, path, text) {
  await visit(page, `${path}?q=nothing-has-this`);
  await sees(page, "Nothing matches");
  await page.getByRole("searchbox").fill(text);
  await page.keyboard.press("Enter");
  await page.getByRole("table").waitFor();
  return page.locator("tbody tr").allInnerTexts();
}

test("the oldest of 100,000 records is found by each of its names, and a search is paged", async (t) => {
  const db = newFile();
  const { keys } = init(db);
  const server = await start(t, "serve", db);
  const post = (key, path, body, idempotencyKey) =>
    call(server, key, "POST", path, body, idempotencyKey);
  const terms = { mode: "binding", amount_minor: 4242, merchant: "Café Ünï" };
  const { authorization_id: id } = await post(keys.agent, "/api/v1/authorize", terms, "Order-1001");
  await post(keys.agent, `/api/v1/authorizations/${id}/outcome`, {
    status: "succeeded",
    reference: "Receipt-77",
  });
  const orderKey = crypto.randomUUID();
  const { orderId } = await post(
    keys.merchant,
    "/v1/merchant/orders",
    { externalRef: "Basket-9" },
    orderKey,
  );
  const copies =
    "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 100000)";
  const sql = `
    ${copies} INSERT INTO orders SELECT id + n, organization_id, NULL, 'other-' || n, 1, status,
      price_minor, created_at, updated_at, members, NULL FROM orders, copies;
    ${copies} INSERT INTO authorizations (id, organization_id, agent_id, policy_version, decision,
      status, created_at, charged, spent_minor, terms, reasons, missing, merchant, idempotency_key)
    SELECT id + n, organization_id, agent_id, 1, 'DENIED', 'denied', created_at, 0, 0,
      json_set(terms, '$.merchant', 'Shop ' || (n % 900) || '.'), reasons, missing,
      'shop' || (n % 900) || '.', 'other-' || n FROM authorizations, copies;
    INSERT INTO indexed_authorizations
    SELECT organization_id, status, id, agent_id, merchant, expires_at FROM authorizations
    WHERE idempotency_key LIKE 'other-%'`;
  execFileSync("sqlite3", ["-cmd", ".timeout 10000", db, sql]);

  const page = await open(browser, { ...server, keys });
  for (const [path, found, texts] of [
    ["authorizations", id, [`${id.toUpperCase()} `, "order-1001 ", " RECEIPT-77", "café ünï"]],
    ["orders", orderId, [orderId, orderKey.toUpperCase(), "basket-9 "]],
  ]) {
    for (const text of texts) {
      const rows = await search(page, path, text);
      assert.deepEqual(
        rows.map((row) => row.split("\t")[0].trim()),
        [found],
        text,
      );
    }
  }

  const rows = await search(page, "authorizations", "SHOP 7.");
  const older = page.getByRole("link", { name: "Older" });
  while ((await older.count()) > 0) {
    await older.press("Enter");
    await page.getByText(rows.at(-1).split("\t")[0].trim()).waitFor({ state: "detached" });
    await page.getByRole("table").waitFor();
    rows.push(...(await page.locator("tbody tr").allInnerTexts()));
  }
  assert.deepEqual([rows.length, new Set(rows).size], [112, 112]);
  await page.close();
});

it("lists are narrowed by status, day, agent, budget and event", async (org, page) => {
  const addresses = await populate(org);
  const column = (name) => page.locator(`td[data-label=${name}]`).allInnerTexts();
  await visit(page, "authorizations?status=consumed&from=2100-03-02&to=2100-03-07");
  assert.deepEqual(await column("Merchant"), ["Figma", "Staples", "Hetzner"]);
  await visit(
    page,
    addresses.find((address) => address.startsWith("budgets?")),
  );
  await follow(page, "Its purchases");
  await sees(page, "These are only those of Two monitors.");
  assert.deepEqual(await column("Merchant"), ["Dell"]);
  await visit(
    page,
    addresses.find((address) => address.startsWith("agents?")),
  );
  await follow(page, "Its events");
  await sees(page, "Agent created");
  assert.deepEqual(await column("Event"), ["Agent policy changed", "Agent created"]);
  const { quoteId } = await org.delivr.createQuote({});
  await visit(page, `orders?q=${quoteId}`);
  await sees(page, "This is a quote that no order has used", /NOK\s79\.00/);
});

it("a purchase's story has its key, why it was held, its corrections and who acted", async (org, page) => {
  const approver = await issue(org, "approver", "Finance");
  const rule = (id, ruling, body) =>
    call(org, approver, "POST", `/api/v1/authorizations/${id}/${ruling}`, body);
  const bound = await org.quattrino.authorizeBinding(LAPTOP, { idempotencyKey: "laptop-1001" });
  const { authorization_id: id, reasons } = bound;
  await rule(id, "approve", { note: "Agreed last week" });
  await org.quattrino.recordOutcome(id, { status: "succeeded", amount_minor: 85_000 });
  await org.owner("POST", `/api/v1/authorizations/${id}/reconcile`, { amount_minor: 87_000 });
  await refund(org, id, { amount_minor: 1000 });
  await visit(page, `authorizations?id=${id}`);
  assert.equal(await fact(page, "Idempotency key"), "laptop-1001");
  assert.equal(await fact(page, "Why it was held"), reasons[0].message);
  const steps = await page.locator("[data-key='What happened'] ol > li").allInnerTexts();
  [
    /^Decided\s+First agent \(agent\).*approval required.*above 500/s,
    /^Approval required/,
    /^Approved\s+Finance \(approver\).*Agreed last week/s,
    /^Consumed\s+First agent \(agent\).*Paid \$850\.00/s,
    /^Reconciled\s+An unnamed owner key.*\$870\.00 counts as spent/s,
    /^Refunded\s+An unnamed owner key.*\$10\.00 came back\. \$860\.00 counts as spent/s,
  ].forEach((expected, index) => {
    assert.match(steps[index], expected);
  });

  const question = (await org.quattrino.authorizeBinding({ merchant: "Amazon" })).authorization_id;
  await rule(question, "answer", { terms: { amount_minor: 1250 } });
  await visit(page, `authorizations?id=${question}`);
  assert.equal(await fact(page, "The answer"), "Amount: $12.50");
  await sees(
    page.locator("ol > li", { hasText: "Answered" }),
    "Finance (approver)",
    "Amount: $12.50",
  );
});

it("the CSV is the server's, for the days that are shown", async (org, page) => {
  await populate(org);
  await visit(page, "spending?from=2100-03-02&to=2100-03-10&by=merchant");
  for (const [what, query] of [
    ["entries", ""],
    ["sums", "&group_by=merchant"],
  ]) {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      press(page, `Download the ${what} as CSV`),
    ]);
    const url = `${org.url}/api/v1/reports/spending?from=2100-03-02&to=2100-03-10&format=csv${query}`;
    const served = await fetch(url, { headers: { authorization: `Bearer ${org.keys.owner}` } });
    assert.deepEqual(readFileSync(await download.path()), Buffer.from(await served.arrayBuffer()));
    assert.match(download.suggestedFilename(), /^spending-2100-03-02-2100-03-10.*\.csv$/);
  }
  await visit(page, "spending?from=2100-03-02&to=2100-03-01");
  await sees(page, "From must not be after 2100-03-01.");
  await field(page, "From").fill("0001-01-01");
  await press(page, "Show");
  await sees(page, "$40.00");
});

it("a record that is slow or fails to load does not leave the last one on the screen", async (org, page) => {
  const [first, second] = [await pay(org, CABLE), await pay(org, { ...CABLE, merchant: "Dell" })];
  const path = `**/api/v1/authorizations/${second}`;
  await visit(page, `authorizations?id=${first}`);
  await press(page, "Reconcile");
  await dialog(page).waitFor();
  const release = await delay(page, path);
  await page.goto(`${org.url}/console#/authorizations?id=${second}`);
  await sees(page, "Loading…");
  assert.doesNotMatch(await page.locator("body").innerText(), /Amazon|Reconcile/);
  release();
  await sees(page, "at Dell");

  await visit(page, `authorizations?id=${first}`);
  await intercept(page, path, (route) => route.abort());
  await page.goBack();
  await sees(page, "This page could not be loaded", "semel does not answer.");
  assert.doesNotMatch(await page.locator("body").innerText(), /Amazon/);
  await page.unrouteAll();
  await sees(page, "at Dell");
});

it("every address leads somewhere", async (org, page) => {
  for (const [path, text] of [
    ["/", "What to do first"],
    ["/console/", "What to do first"],
    ["/console/orders", "No orders yet"],
    ["/console/no/such.page", "no page at this address"],
    ["/console#/constructor", "no page at this address"],
    ["/console#/%E0%A4%A?x", "no page at this address"],
    ["/console#/orders?id=..", "nothing with that id"],
    ["/console#/budgets?id=nonsense", "nothing with that id"],
    ["/console#/webhooks?id=wh_0", "nothing with that id"],
    ["/console#/agents?id=agt_0000000000000001", "nothing with that id"],
    ["/console#/authorizations?status=odd", "Status must be"],
    ["/console#/authorizations?from=odd", "must be"],
    ["/console#/keys?after=odd", "This page could not be loaded"],
  ]) {
    await page.goto(org.url + path);
    await sees(page, text);
    await follow(page, "Signals");
    await sees(page, "No signals");
  }
});

test("the reference's examples work one after another in a sandbox", async () => {
  const page = await open(browser, sandbox);
  await visit(page, "reference");
  const commands = await page.locator("details pre").allTextContents();
  const keyed = commands.filter(
    (command) => /Idempotency-Key/.test(command) && !/{id}/.test(command),
  );
  assert.ok(keyed.length > 8);
  for (const command of keyed) {
    const { stdout } = await promisify(exec)(`${command} --silent --noproxy '*'`);
    assert.doesNotMatch(stdout, /idempotency_key_re|unauthorized/, command);
  }
  await page.close();
});

test("under serve it asks for a key, says where keys come from, and has no sandbox pages", async (t) => {
  const db = newFile();
  const { keys } = init(db);
  const { url, stop } = await start(t, "serve", db);
  const page = await browser.newPage();
  const asked = [];
  page.on("request", (request) => asked.push(request.url()));
  await page.goto(url);
  for (const [key, result] of [
    [keys.agent, "not the agent key"],
    [` ${keys.owner} `, "What to do first"],
  ]) {
    await field(page, "Key").fill(key);
    await page.keyboard.press("Enter");
    await sees(page, result);
  }
  assert.equal(await page.getByRole("link", { name: "Retries" }).count(), 0);
  await visit(page, "retries");
  await sees(page, "Only a sandbox has this page.");
  await visit(page, "reference?q=/api/v1/authorize");
  await page.locator("summary").press("Enter");
  await sees(page, "Bearer $AGENT_KEY", "Set AGENT_KEY to the agent key first", "semel init");
  assert.doesNotMatch(await page.locator("main").innerText(), /semel_test/);

  await visit(page, "services");
  await press(page, "New service");
  await confirm(page, { Id: "lookup", Merchant: "Maps", "Price, in minor units": "250" });
  await sees(page.getByRole("table"), "Maps");
  assert.ok(
    [...asked, page.url()].every((one) => one.startsWith(url) && !one.includes(keys.owner)),
  );
  await stop();
  await sees(page, "semel does not answer. What is shown may be out of date.");
  await page.close();
});
