import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import axe from "axe-core";
import { startSandbox } from "semel";
import { CABLE, LAPTOP, launch, NARROW, open, PAGES, populate, visit, WIDE } from "./support.js";

const [sandbox, browser] = await Promise.all([startSandbox(), launch()]);
after(() => Promise.all([browser.close(), sandbox.stop()]));

/** Each test also fails on a script error and on anything that the page's policy blocks. */
function it(name, body, options) {
  test(name, async () => {
    const org = await sandbox.organization({ rate_limit_per_minute: null });
    const page = await open(browser, org, options);
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on(
      "console",
      (line) => /Security Policy|Trusted/.test(line.text()) && errors.push(line.text()),
    );
    await body(org, page).finally(() => page.close());
    assert.deepEqual(errors, []);
  });
}

const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const sees = (scope, text) => scope.getByText(text).first().waitFor();

async function confirm(page, name) {
  await button(page.getByRole("dialog"), name).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

it("an approval by keyboard wakes the waiting client", async (org, page) => {
  await page.getByRole("link", { name: "Approvals" }).press("Enter");
  await sees(page, "Nothing waits for you");
  const asked = await org.quattrino.authorizeBinding(LAPTOP);
  const waiting = org.quattrino.waitForApproval(asked.authorization_id);
  await sees(page, "$899.00 at Framework");
  await sees(page, asked.reasons[0].message);
  for (const key of ["Tab", "Tab", "Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await sees(page, "Approved $899.00 at Framework.");
  assert.equal((await waiting).status, "active");
});

it("a rejection and an answer reach the agent", async (org, page) => {
  const q = org.quattrino;
  const { authorization_id: id } = await q.authorizeBinding(LAPTOP);
  await q.authorizeBinding({ merchant: "Amazon" });
  await visit(page, "approvals");
  await button(page, "Reject").click();
  await page.getByLabel("Reason").fill("Not this quarter");
  await confirm(page, "Reject");
  assert.match(JSON.stringify((await q.getAuthorization(id)).reasons), /Not this quarter/);
  await button(page, "Answer").click();
  await page.getByLabel("amount_minor").fill("19,99");
  await page.keyboard.press("Enter");
  await sees(page, "is not an amount in USD");
  await page.getByLabel("amount_minor").fill("19.9");
  await confirm(page, "Answer");
  assert.equal((await q.authorizeBinding({ merchant: "Amazon" })).amount_minor, 1990);
});

it("a lost answer is followed to its replay, and a reuse names its field", async (org, page) => {
  await visit(page, "controls");
  await button(page, "Arm a fault").click();
  await confirm(page, "Arm");
  await visit(page, "retries");
  const bind = (terms) => org.quattrino.authorizeBinding(terms, { idempotencyKey: "order-1001" });
  const bound = await bind(CABLE);
  const attempts = page.locator(".timeline li");
  await sees(attempts.nth(1), "Replay");
  const [lost, replay] = await attempts.allInnerTexts();
  assert.match(lost, /No answer\s+Fresh\s+Connection closed after the commit\s+Committed/);
  assert.match(replay, /\+[\d.]+ m?s\s+200 AUTHORIZED\s+Replay\s+Wrote nothing/);
  await sees(page, "No retry broke a rule");
  await assert.rejects(bind({ ...CABLE, amount_minor: 5 }));
  await sees(page, "Differs in amount_minor");
  await sees(page, "A retry broke a rule");
  await page.getByRole("link", { name: bound.authorization_id }).first().click();
  await sees(page, "Authorization decided");
});

it("an upstream's attempts are shown with its name and its verdict", async (org, page) => {
  const url = await org.addUpstream("stub");
  await org.arm({ when: "after_commit", do: "error", status: 502 });
  for (const key of ["attempt-1", "attempt-2"]) {
    await fetch(`${url}/v1/charges`, { method: "POST", headers: { "Idempotency-Key": key } });
  }
  await visit(page, "retries");
  await sees(page, "POST /v1/charges at stub · 1 attempt");
  await sees(page, "A retry broke a rule");
  await sees(page, "2 upstream writes");
  await sees(page.locator(".timeline"), /^stub_/);
  assert.equal(await page.getByRole("link", { name: /^stub_/ }).count(), 0);
});

it("a hold is released, the clock is moved and the sandbox is reset", async (org, page) => {
  await visit(page, "controls");
  await org.arm({ when: "in_flight", do: "hold" });
  const held = org.quattrino.authorizeBinding(CABLE);
  await button(page, "Continue").click();
  const { authorization_id: id } = await held;
  await button(page, "+15 minutes").click();
  await sees(page, /^It is /);
  assert.equal((await org.quattrino.getAuthorization(id)).status, "expired");
  await button(page, "Reset").click();
  await confirm(page, "Reset");
  assert.deepEqual(await org.requests(), []);
});

it("a policy is edited in its own decimals, and what was not touched stays", async (org, page) => {
  await org.setPolicy({ currency: "KWD", fulfillment_countries: [], blocked_actions: ["gamble"] });
  const policy = async () => (await org.owner("GET", `/api/v1/agents/${org.agentId}`)).policy;
  const before = await policy();
  await visit(page, "budgets");
  await sees(page, /KWD\s1,000\.000/);
  await button(page, "Edit policy").click();
  await page.getByLabel("Approval above").fill("1.005");
  await page.getByLabel("Blocked merchants").fill("Acme, Inc.\n\n Casino ");
  await confirm(page, "Save");
  const changes = { approval_above_minor: 1005, blocked_merchants: ["Acme, Inc.", "Casino"] };
  assert.deepEqual(await policy(), { ...before, ...changes });
});

it("a search finds by key, reference and id, and an order is stepped", async (org, page) => {
  const id = (await populate(org)).at(-1).split("=")[1];
  for (const [path, text, found] of [
    ["authorizations", "laptop-1001", "Framework"],
    ["authorizations", "receipt-77", "Consumed"],
    ["orders", "order-1001", "Storgata"],
    ["orders", id, "Storgata"],
  ]) {
    await visit(page, `${path}?q=nothing-has-this`);
    await sees(page, "Nothing matches");
    await page.getByRole("searchbox").fill(text);
    await page.keyboard.press("Enter");
    await sees(page.getByRole("table"), found);
    assert.equal(await page.locator("tbody tr").count(), 1);
  }
  await page.getByRole("link", { name: id }).click();
  await button(page, "Mark as assigned").click();
  await sees(page, "Order assigned");
});

it("a live update keeps the focus and what is typed, and a long list is paged", async (org, page) => {
  await visit(page, "orders");
  await page.getByRole("searchbox").fill("half a ");
  for (let n = 0; n < 26; n++) await org.delivr.createOrder({ externalRef: `ref-${n}.` });
  await sees(page, "ref-25.");
  await page.keyboard.type("word");
  assert.equal(await page.getByRole("searchbox").inputValue(), "half a word");
  await page.getByRole("link", { name: "Older" }).click();
  await sees(page, "ref-0.");
  assert.equal(await page.locator("tbody tr").count(), 1);
});

it("markup in a merchant, a purpose or a key shows as text", async (org, page) => {
  const markup = "<img src=x onerror=alert(1)><b>'\"&amp;";
  for (const address of await populate(org, markup)) {
    await visit(page, address);
    const hasText = (await page.locator("main").textContent()).includes(markup);
    assert.equal(hasText, !["controls", "reference"].includes(address), address);
    assert.equal(await page.locator("main img, main b").count(), 0);
  }
  const policy = (await fetch(`${org.url}/console`)).headers.get("content-security-policy");
  assert.match(policy, /^default-src 'none'; script-src 'self';/);
  assert.doesNotMatch(policy, /unsafe/);
});

for (const [viewport, colorScheme] of [
  [WIDE, "light"],
  [NARROW, "dark"],
]) {
  const check = async (page, what) => {
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() =>
      window.axe.run({ resultTypes: ["violations"] }),
    );
    const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    assert.deepEqual(found, [], what);
    assert.equal(
      await page.evaluate(() => document.documentElement.scrollWidth),
      viewport.width,
      what,
    );
  };
  const everyPage = async (org, page) => {
    const sweep = async (addresses) => {
      for (const address of addresses) {
        await visit(page, address);
        await page.evaluate(() => document.querySelector("details")?.toggleAttribute("open", true));
        await check(page, address);
      }
    };
    await sweep(PAGES);
    await sweep(await populate(org));
    await visit(page, "budgets");
    await button(page, "Edit policy").first().click();
    await check(page, "the policy dialog");
  };
  it(
    `axe finds nothing and nothing overflows, ${viewport.width} wide and ${colorScheme}`,
    everyPage,
    { viewport, colorScheme },
  );
}

test("under serve it asks for the key, which is in no URL, and has no sandbox pages", async (t) => {
  const [semel, folder] = [process.env.SEMEL_BIN ?? "semel", mkdtempSync(`${tmpdir()}/semel-`)];
  const db = ["--db", `${folder}/semel.db`];
  const { keys } = JSON.parse(execFileSync(semel, ["init", ...db], { stdio: "pipe" }));
  const server = spawn(semel, ["serve", ...db, "--listen", "127.0.0.1:0", "--json", "--quiet"]);
  t.after(() => server.kill());
  server.on("exit", () => rmSync(folder, { recursive: true }));
  const { url } = JSON.parse(await once(server.stdout, "data"));

  const page = await browser.newPage();
  const asked = [];
  page.on("request", (request) => asked.push(request.url()));
  await page.goto(`${url}/console`);
  for (const [key, result] of [
    [keys.agent, "not the agent key"],
    [keys.owner, "Nothing waits for you"],
  ]) {
    await page.getByLabel("Owner key").fill(key);
    await page.keyboard.press("Enter");
    await sees(page, result);
  }
  assert.equal(await page.getByRole("link", { name: "Retries" }).count(), 0);
  assert.ok(
    [...asked, page.url()].every((one) => one.startsWith(url) && !one.includes(keys.owner)),
  );
  server.kill();
  await sees(page, "semel does not answer.");
});
