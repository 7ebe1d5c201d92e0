// Timelines, faults, holds and the clock.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CABLE, call, DAY } from "./activity.js";
import { browser, it, newFile, start } from "./harness.js";
import { confirm, follow, open, press, row, sees, visit } from "./support.js";

const authorize = (org, terms, key) =>
  call(org, org.keys.agent, "POST", "/api/v1/authorize", { mode: "binding", ...terms }, key);
const steps = (page, text) => row(page, text).locator("ol > li").allInnerTexts();

it("a timeline starts at its first attempt, however much traffic came between", async (org, page) => {
  await authorize(org, CABLE, "order-1001");
  for (let n = 0; n < 70; n++)
    await authorize(org, { ...CABLE, amount_minor: 1 + n }, `another-${n}`);
  for (let n = 0; n < 49; n++) await authorize(org, CABLE, "order-1001");
  await authorize(org, { ...CABLE, amount_minor: 5, purpose: undefined }, "order-1001");
  await visit(page, "retries");
  await sees(row(page, "order-1001"), "51 attempts");
  const shown = await steps(page, "order-1001");
  assert.match(shown[0], /^first\s+200 AUTHORIZED\s+Fresh\s+Committed/);
  assert.equal(shown[20], "11 more attempts, not shown.");
  assert.match(shown.at(-1), /Differs in amount_minor: it was 1999, and is now 5\n/);
  assert.match(shown.at(-1), /Differs in purpose: it was "USB-C cable", and is now absent/);
  await follow(page, "Older");
  await sees(page, "another-45");
  assert.equal(await row(page, "order-1001").count(), 0);
});

it("equal keys of different APIs have a timeline each", async (org, page) => {
  const key = crypto.randomUUID();
  await authorize(org, CABLE, key);
  await org.delivr.createOrder({ externalRef: "order-1001" }, { idempotencyKey: key });
  const headers = { "Idempotency-Key": key, "Content-Type": "application/json" };
  const proxy = await org.addUpstream("stub");
  for (const body of ['{"id": 9007199254740992}', '{"id": 9007199254740993}']) {
    await fetch(`${proxy}/v1/charges`, { method: "POST", headers, body });
  }
  await visit(page, `retries?q=${key}`);
  const about = await page.locator("article > p").allInnerTexts();
  assert.deepEqual(
    about.map((text) => text.replace(/ · [^·]*$/, "")),
    [
      "POST /v1/charges at stub · 2 attempts",
      "POST /v1/merchant/orders · 1 attempt",
      "POST /api/v1/authorize · 1 attempt",
    ],
  );
  await sees(page, /Differs in id: it was \D?9007199254740992\D?, and is now \D?9007199254740993/);
});

it("a dry run and an order that already existed do not read as committed", async (org, page) => {
  await authorize(org, { ...CABLE, mode: "dry_run" }, "trial-1001");
  const keys = [crypto.randomUUID(), crypto.randomUUID()];
  for (const idempotencyKey of keys)
    await org.delivr.createOrder({ externalRef: "order-1001" }, { idempotencyKey });
  await visit(page, "retries");
  await sees(row(page, "trial-1001"), "Dry run, so nothing was reserved");
  await sees(row(page, keys[0]), "Committed");
  await sees(row(page, keys[1]), "Already existed, so nothing was made");
  assert.deepEqual(
    [await page.getByText("Committed").count(), await page.locator(".committed").count()],
    [1, 1],
  );
});

it("a move of the clock is shown between the attempts that it came between", async (org, page) => {
  await org.freezeClock();
  await org.advanceClock(60);
  await authorize(org, CABLE, "order-1001");
  await org.advanceClock(DAY);
  await org.advanceClock(7200);
  await authorize(org, CABLE, "order-1001");
  await visit(page, "retries");
  const shown = await steps(page, "order-1001");
  assert.equal(shown.length, 3);
  assert.match(shown[1], /^The clock was moved forward by 1 day 2 hours, to /);
  await page.getByText("The clock has been moved").press("Enter");
  await sees(page, "The clock was moved forward by 1 minute");
});

test("after a restart, the timelines say that the journal was lost", async (t) => {
  const db = newFile();
  const first = await start(t, "sandbox", db);
  const { authorization_id: id } = await authorize(first, CABLE, "order-1001");
  const page = await open(browser, first);
  await sees(page, "Committed");
  assert.equal(await page.getByText("restarted").count(), 0);
  await first.stop();
  await start(t, "sandbox", db, new URL(first.url).host);
  await sees(page, "lost its earlier journal", "No requests yet");
  await visit(page, `authorizations?id=${id}`);
  await sees(page, "lost its earlier journal");
  await authorize(first, CABLE, "order-1001");
  await sees(page, "Replay", "oldest kept", "lost its earlier journal");
  await page.close();
});

it("armed faults can be told apart and removed one by one, and the focus stays", async (org, page) => {
  await visit(page, "controls");
  for (const values of [
    {
      "What happens": "Error injected",
      Status: "429",
      "Retry after, in seconds": "90",
      Path: "/v1/*/orders",
    },
    {
      "What happens": "Error injected",
      When: "Before it starts",
      Method: "GET",
      "Matches to let pass": "2",
    },
    { "What happens": "Delayed", "Idempotency key": "order-1001", "Times to fire": "3" },
    { When: "In flight", "What happens": "Webhook sent twice" },
  ]) {
    await press(page, "Arm a fault");
    await confirm(page, values);
    await page.getByRole("button", { name: "Clear faults" }).waitFor();
    assert.equal(await page.locator(":focus").innerText(), "Arm a fault");
  }
  await sees(
    row(page, "Error 429 after the commit, to be retried after 1 minute 30 seconds"),
    "Every write to /v1/*/orders",
  );
  await sees(row(page, "Error 503 before it starts"), "Every GET, after letting 2 pass");
  await sees(row(page, "Delayed by 2.0 s"), "with the key order-1001", "Fired 0 of 3");
  await sees(row(page, "Webhook sent twice"), "Every event");
  await press(row(page, "Error 503"), "Remove");
  await sees(page, "Removed the fault.");
  const { data } = await org.owner("GET", "/_sandbox/faults");
  assert.deepEqual(
    data.map((fault) => fault.status ?? fault.do),
    ["repeat_webhook", "delay", 429],
  );
  await press(page, "Clear faults");
  await sees(page, "No fault is armed");
});

it(
  "a hold is released, the clock is moved, and the organization is reset and removed",
  async (org, page) => {
    await visit(page, "controls");
    await org.arm({ when: "in_flight", do: "hold" });
    const held = org.quattrino.authorizeBinding(CABLE);
    await press(page, "Continue");
    const { authorization_id: id } = await held;
    await press(page, "+15 minutes");
    await sees(page, /^It is /);
    assert.equal((await org.quattrino.getAuthorization(id)).status, "expired");
    await press(page, "Freeze");
    await sees(page, "Frozen");
    await press(page, "Move to…");
    await confirm(page, { "New time": "2100-07-01T12:00" });
    assert.equal((await org.owner("GET", "/_sandbox/clock")).now, "2100-07-01T10:00:00.000Z");
    await press(page, "Reset");
    await confirm(page);
    assert.deepEqual(await org.requests(), []);
    await press(page, "Remove the organization");
    await confirm(page);
    await sees(page, "Sign in");
  },
  { timezoneId: "Europe/Oslo" },
);
