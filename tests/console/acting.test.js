// One gesture is one action, a failure is always shown, and a role sees only what it may do.

import assert from "node:assert/strict";
import { CABLE, issue, pay, populate, receiver } from "./activity.js";
import { browser, delay, intercept, it } from "./harness.js";
import { button, confirm, dialog, field, fill, open, press, sees, visit } from "./support.js";

/** The paths of the writes that the page sends from now on. */
function writes(page) {
  const sent = [];
  page.on(
    "request",
    (request) => request.method() !== "GET" && sent.push(new URL(request.url()).pathname),
  );
  return sent;
}

/** Its second click comes after the first has changed the page, as on a quick server. */
async function slowDoubleClick(page, control, changed) {
  await control.hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await changed();
  }
}

it("a double click releases one hold, removes one fault and pauses an agent", async (org, page) => {
  await org.arm({ when: "in_flight", do: "hold", times: 2 });
  await org.arm({ when: "in_flight", do: "hold", times: 2, key: "another-key" });
  const held = [1, 2].map(() => org.quattrino.authorizeBinding(CABLE));
  await visit(page, "controls");
  const sent = writes(page);
  for (const name of ["Continue", "Remove"]) {
    const second = button(page, name).nth(1);
    await second.waitFor();
    await slowDoubleClick(page, button(page, name).first(), () =>
      second.waitFor({ state: "detached" }),
    );
  }
  await visit(page, `agents?id=${org.agentId}`);
  await slowDoubleClick(page, button(page, "Pause"), () => button(page, "Resume").waitFor());
  await visit(page, "controls");
  assert.deepEqual(
    sent.map((path) => path.split("/").at(-1).split("_")[0]),
    ["release", "flt", "pause"],
  );
  await press(page, "Close");
  await Promise.all(held);
});

it("a double tap resends an event once", async (org, page) => {
  const { webhook_id } = await org.owner("POST", "/api/v1/webhooks", { url: await receiver() });
  await org.quattrino.authorizeBinding(CABLE);
  await visit(page, `webhooks?id=${webhook_id}`);
  const sent = writes(page);
  // Some touch screens count each tap as a first click, so these events are made by hand.
  await button(page, "Resend")
    .first()
    .evaluate(async (control) => {
      const tap = () =>
        new MouseEvent("click", { detail: 1, clientX: 5, clientY: 5, bubbles: true });
      const [first, second] = [tap(), tap()];
      control.dispatchEvent(first);
      await new Promise((done) =>
        addEventListener("changed", () => setTimeout(done), { once: true }),
      );
      control.dispatchEvent(second);
    });
  await visit(page, "controls");
  assert.equal(sent.length, 1);
});

it("a key that is held down, or pressed again while the server is slow, acts once", async (org, page) => {
  await visit(page, "controls");
  const sent = writes(page);
  await button(page, "+1 hour").focus();
  await page.keyboard.down("Enter");
  await sees(page, /^It is /);
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");

  const id = await pay(org, CABLE);
  await visit(page, `authorizations?id=${id}`);
  const release = await delay(page, "**/refunds");
  await press(page, "Record a refund");
  await fill(page, { "Amount refunded": "1" });
  for (let n = 0; n < 3; n++) await page.keyboard.press("Enter");
  release();
  await sees(page, "$1.00 came back.");
  assert.deepEqual(sent, ["/_sandbox/clock", `/api/v1/authorizations/${id}/refunds`]);
});

it("the focus never passes to the button that takes another's place", async (org, page) => {
  await visit(page, `agents?id=${org.agentId}`);
  const sent = writes(page);
  await press(page, "Pause");
  await button(page, "Resume").waitFor();
  await page.keyboard.press("Enter");
  await visit(page, "agents");
  assert.equal(sent.length, 1);
});

it("a refund whose answer was lost is made once, however it is tried again", async (org, page) => {
  const id = await pay(org, CABLE);
  await visit(page, `authorizations?id=${id}`);
  await intercept(page, "**/refunds", (route) => route.fetch().then(() => route.abort()), {
    times: 1,
  });
  await press(page, "Record a refund");
  for (const [typed, said] of [
    ["5", "may or may not have been done"],
    ["6", "went through with what it held then"],
  ]) {
    await fill(page, { "Amount refunded": typed });
    await page.keyboard.press("Enter");
    await sees(dialog(page), said);
  }
  await confirm(page, { "Amount refunded": "5" });
  assert.equal((await org.quattrino.getAuthorization(id)).refunded_minor, 500);
});

it("a save that fails after its dialog was closed is shown until it is dismissed", async (org, page) => {
  await visit(page, `agents?id=${org.agentId}`);
  await press(page, "Edit policy");
  await fill(page, { "Approval above": "1" });
  const release = await delay(page, "**/policy");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await org.setPolicy({ on_split: "require_approval" });
  await visit(page, "orders");
  await page.clock.install();
  release();
  const failure = page.getByRole("alert").filter({ hasText: "The policy of First agent" });
  await sees(failure, "Nothing was saved");
  assert.doesNotMatch(await failure.innerText(), /is kept/);
  await page.clock.fastForward("10:00");
  await press(failure, "Dismiss");
  assert.equal(await failure.count(), 0);
});

it("a key that arrives after its dialog was closed is still shown", async (_, page) => {
  await visit(page, "keys");
  await press(page, "Issue a key");
  const release = await delay(page, "**/credentials");
  await field(page, "Name").press("Enter");
  await page.keyboard.press("Escape");
  release();
  await sees(dialog(page), "it is shown only once");
});

it("a refusal uses the form's labels, and puts the focus on its field", async (org, page) => {
  await org.quattrino.authorizeBinding({ amount_minor: 5 });
  const agent = `agents?id=${org.agentId}`;
  const budget = { Name: "Desks", Amount: "5" };
  for (const [address, opener, values, label, message] of [
    ["agents", "New agent", { Name: "A", Currency: "E1" }, "Currency", /^Currency must/],
    [
      agent,
      "Edit policy",
      { "Blocked actions": `ok\n${"x".repeat(300)}` },
      "Blocked actions",
      /^Blocked actions must/,
    ],
    [
      agent,
      "Edit policy",
      { "Approvals required": "11" },
      "Approvals required",
      /^Approvals required: .*10/,
    ],
    [
      agent,
      "Edit policy",
      { "Daily limit": "9".repeat(20) },
      "Daily limit",
      /^Daily limit: .* too large/,
    ],
    [
      "budgets",
      "New task",
      { ...budget, Starts: "2100-02-01T00:00", Ends: "2100-01-01T00:00" },
      "Ends",
      /^Ends must be after Feb 1, 2100/,
    ],
    ["budgets", "New delegation", budget, "For", /^For: /],
    ["approvals", "Answer", { Merchant: "x".repeat(300) }, "Merchant", /^Merchant must/],
    ["keys", "Issue a key", { Expires: "2001-01-01T00:00" }, "Expires", /^Expires must/],
    ["webhooks", "New webhook", { URL: "nonsense" }, "URL", /^URL must/],
    [
      "services",
      "New service",
      { Id: "a b", Merchant: "M", "Price, in minor units": "1" },
      "Id",
      /^Id m/,
    ],
    ["controls", "Arm a fault", { Path: "orders" }, "Path", /^Path must start with/],
    ["controls", "Move to…", { "New time": "2001-01-01T00:00" }, "New time", /^New time /],
    [
      "upstreams",
      "Add an upstream",
      { URL: "stub", "Header with the key": "a b" },
      "Header with the key",
      /^Header with the key must/,
    ],
  ]) {
    await visit(page, address);
    await press(page, opener);
    await fill(page, values);
    await dialog(page).getByRole("button").last().press("Enter");
    await sees(dialog(page).getByRole("alert"), /./);
    const said = await dialog(page).getByRole("alert").innerText();
    assert.match(said, message);
    assert.doesNotMatch(said, /[a-z]_[a-z]/);
    assert.equal(
      await field(dialog(page), label).and(page.locator(":focus[aria-invalid=true]")).count(),
      1,
      label,
    );
    await page.keyboard.press("Escape");
  }
});

it("a viewer can only read, and an approver can only rule", async (org) => {
  const addresses = await populate(org);
  const reading = [
    "2 requests",
    "Download the entries as CSV",
    "Download the sums as CSV",
    "Search",
    "Show",
  ];
  for (const [role, more] of Object.entries({
    viewer: [],
    approver: ["Answer", "Approve", "Reject"],
  })) {
    const page = await open(browser, org, { key: await issue(org, role, "Colleague") });
    const offered = new Set();
    for (const address of addresses) {
      await visit(page, address);
      assert.doesNotMatch(await page.title(), /^(Not|Sign in) /, address);
      for (const label of await page.locator("main button").allInnerTexts()) offered.add(label);
    }
    assert.deepEqual([...offered].sort(), [...reading, ...more].sort());
    await page.close();
  }
});

it("a live update keeps the focus and what is typed, and a long list is paged", async (org, page) => {
  await visit(page, "orders");
  await page.getByRole("searchbox").fill("half a ");
  for (let n = 0; n < 26; n++) await org.delivr.createOrder({ externalRef: `ref-${n}.` });
  await sees(page, "ref-25.");
  await page.keyboard.type("word");
  assert.equal(await page.getByRole("searchbox").inputValue(), "half a word");
  await page.getByRole("link", { name: "Older" }).click();
  await sees(page, "Newest", "ref-0.");
  assert.equal(await page.locator("tbody tr").count(), 1);
});
