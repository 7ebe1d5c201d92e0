// What is typed is what is saved, and a write that is tried again is made once.

import assert from "node:assert/strict";
import { CABLE, pay, refund } from "./activity.js";
import { intercept, it } from "./harness.js";
import { button, confirm, dialog, fact, field, fill, press, sees, visit } from "./support.js";

const CHAIR = { amount_minor: 30_000, merchant: "Ikea" };

const policyOf = async (org) => (await org.owner("GET", `/api/v1/agents/${org.agentId}`)).policy;
const spent = async (org, id) => (await org.quattrino.getAuthorization(id)).spent_minor;

/** Fills in the open dialog and confirms it, which leaves it open with this text. */
async function isStopped(page, values, text) {
  await fill(page, values);
  await dialog(page).getByRole("button").last().press("Enter");
  await sees(dialog(page).getByRole("alert"), text);
}

/** The next request to `url` takes effect, and a gateway answers it with 504. */
function loseAnswer(page, url) {
  const lose = (route) => route.fetch().then(() => route.fulfill({ status: 504, body: "<h1>" }));
  return intercept(page, url, (route) =>
    route.request().method() === "GET"
      ? route.continue()
      : lose(route).then(() => page.unroute(url)),
  );
}

for (const locale of ["de-DE", "en-US"]) {
  it(
    `2.500 is refused as ambiguous, and .5 is taken, in ${locale}`,
    async (org, page) => {
      await visit(page, `agents?id=${org.agentId}`);
      await press(page, "Edit policy");
      await isStopped(page, { "Approval above": "2.500" }, "could mean 2500 or 2.50.");
      await isStopped(page, { Currency: "JPY", "Most for a purchase": "2.000" }, "2000 or 2.");
      await confirm(page, {
        Currency: "USD",
        "Most for a purchase": "2500",
        "Approval above": ".5",
      });
      const { max_amount_minor, approval_above_minor } = await policyOf(org);
      assert.deepEqual([max_amount_minor, approval_above_minor], [250_000, 50]);
    },
    { locale },
  );
}

it(
  "a currency with three decimals can be edited where a point marks thousands",
  async (org, page) => {
    await org.setPolicy({ currency: "KWD", max_amount_minor: 2501 });
    await visit(page, `agents?id=${org.agentId}`);
    await press(page, "Edit policy");
    await isStopped(page, { "Approval above": "1.500" }, "could mean 1500 or 1.5000.");
    await confirm(page, { "Approval above": "1.5" });
    const { max_amount_minor, approval_above_minor } = await policyOf(org);
    assert.deepEqual([max_amount_minor, approval_above_minor], [2501, 1500]);
  },
  { locale: "de-DE" },
);

it("two names on one line get a second look, and are then plainly one entry", async (org, page) => {
  await visit(page, `agents?id=${org.agentId}`);
  await press(page, "Edit policy");
  await isStopped(
    page,
    { "Blocked merchants": "Casino, Betfair" },
    "“Casino, Betfair” is one entry",
  );
  await isStopped(page, { "Blocked merchants": "Casino\nAcme, Inc." }, "“Acme, Inc.” is one entry");
  await confirm(page);
  assert.deepEqual((await policyOf(org)).blocked_merchants, ["Casino", "Acme, Inc."]);
  await sees(page, "Casino, “Acme, Inc.”");
});

it("a name of spaces is refused as that", async (_, page) => {
  await visit(page, "agents");
  await press(page, "New agent");
  await isStopped(page, { Name: "   " }, "Name: It must not be only spaces.");
});

it("a reconcile is refused after a refund from elsewhere", async (org, page) => {
  const id = await pay(org, CHAIR, { amount_minor: 29_900 });
  await visit(page, `authorizations?id=${id}`);
  await press(page, "Reconcile");
  await dialog(page).waitFor();
  await refund(org, id, { amount_minor: 10_000 });
  await isStopped(page, { "Really spent": "300" }, "Now $199.00 counts as spent.");
  assert.equal(await spent(org, id), 19_900);
});

it("a reconcile that is far from the purchase gets a second look", async (org, page) => {
  const id = await pay(org, CHAIR);
  await visit(page, `authorizations?id=${id}`);
  await press(page, "Reconcile");
  await isStopped(page, { "Really spent": "3000000" }, "is $2,999,700.00 more than the $300.00");
  await isStopped(page, { "Really spent": "3" }, "is $297.00 less than the $300.00");
  assert.equal(await spent(org, id), 30_000);
  await confirm(page);
  assert.equal(await spent(org, id), 300);
});

it("a refund that got a 504 may have been made, and a new dialog does not repeat it", async (org, page) => {
  const id = await pay(org, CABLE);
  await visit(page, `authorizations?id=${id}`);
  await loseAnswer(page, "**/refunds");
  await press(page, "Record a refund");
  await isStopped(page, { "Amount refunded": "5" }, "may or may not have been done");
  await page.reload();
  await press(page, "Record a refund");
  await confirm(page, { "Amount refunded": "5" });
  await sees(page, "An earlier attempt had gone through, so nothing was done again.");
  assert.equal(await spent(org, id), 1499);

  await press(page, "Record a refund");
  await confirm(page, { "Amount refunded": "5" });
  assert.equal(await spent(org, id), 999);
});

it("a fault whose answer was lost is armed once", async (org, page) => {
  await visit(page, "controls");
  await loseAnswer(page, "**/_sandbox/faults");
  await press(page, "Arm a fault");
  await isStopped(page, {}, /504/);
  await confirm(page);
  assert.equal((await org.owner("GET", "/_sandbox/faults")).data.length, 1);
});

it("a second click steps no order further, though the next button has taken the place", async (org, page) => {
  const { orderId } = await org.delivr.createOrder({ externalRef: "order-1001" });
  await visit(page, `orders?id=${orderId}`);
  await button(page, "Mark as assigned").hover();
  const tap = (control, timeStamp) =>
    control.evaluate((element, value) => {
      const click = new MouseEvent("click", { detail: 1, clientX: 5, clientY: 5, bubbles: true });
      element.dispatchEvent(Object.defineProperty(click, "timeStamp", { value }));
    }, timeStamp);
  await tap(button(page, "Mark as assigned"), 10_000);
  await tap(button(page, "Mark as picked up"), 10_700);
  await visit(page, `orders?id=${orderId}`);
  assert.equal(await fact(page, "Status"), "Assigned");
  await tap(button(page, "Mark as picked up"), 15_000);
  await button(page, "Mark as delivered").waitFor();
});

it("every click on +1 minute counts", async (org, page) => {
  await org.freezeClock();
  const now = async () => Date.parse((await org.owner("GET", "/_sandbox/clock")).now);
  const start = await now();
  await visit(page, "controls");
  const answers = [];
  page.on("request", (sent) => sent.method() === "POST" && answers.push(sent.response()));
  await button(page, "+1 minute").hover();
  for (let clickCount = 1; clickCount <= 16; clickCount++) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await page.waitForTimeout(clickCount % 2 ? 300 : 0);
  }
  await visit(page, "controls");
  await Promise.all(answers);
  assert.equal((await now()) - start, 16 * 60_000);
});

it("a mistyped field to compare is warned of, in the dialog and in the verdict", async (org, page) => {
  await visit(page, "upstreams");
  await press(page, "Add an upstream");
  await fill(page, { URL: "stub" });
  await dialog(page).getByLabel("to compare").fill("amout\ncurrency");
  await isStopped(page, {}, "Only amout, currency will be compared");
  await confirm(page);
  const [{ proxy_url }] = (await org.owner("GET", "/_sandbox/upstreams")).data;
  const charge = (amount) =>
    fetch(`${proxy_url}/v1/charges`, {
      method: "POST",
      headers: { "Idempotency-Key": "order-1001", "Content-Type": "application/json" },
      body: JSON.stringify({ amount, currency: "usd" }),
    });
  await charge(5);
  await visit(page, "retries");
  await sees(page, 'No write to stub had the field "amout"');
  assert.equal(await page.getByText("field_never_sent").count(), 1);

  await visit(page, "upstreams");
  await sees(page, "Fields to compare: amout, currency");
  await press(page, "Edit");
  assert.equal(await field(dialog(page), "URL").inputValue(), "stub");
  await confirm(page, { "Fields to compare": "" });
  assert.deepEqual([(await charge(5)).status, (await charge(6)).status], [200, 422]);
  await press(page, "Remove");
  await confirm(page);
  await sees(page, "No upstreams yet");
  await assert.rejects(charge(5));
});
