// What holds on every page and in every dialog: access for all, and text that stays text.

import assert from "node:assert/strict";
import axe from "axe-core";
import { LAPTOP, PAGES, populate } from "./activity.js";
import { it } from "./harness.js";
import { confirm, dialog, NARROW, press, sees, visit, WIDE } from "./support.js";

/** The buttons that act at once. Every other opens a dialog. */
const DIRECT = /^(Search|Show|Download|Pause|Mark as|Resend|Clear|Freeze|\+)/;

/** Calls `check` on each page, with its details open, and in each of its dialogs. */
async function sweep(page, addresses, check) {
  for (const address of addresses) {
    await visit(page, address);
    await page.evaluate(() => document.querySelector("details")?.toggleAttribute("open", true));
    await check(address);
    const labels = new Set(await page.locator("main button").allInnerTexts());
    if (address === "controls") labels.delete("Remove");
    for (const label of [...labels].filter((label) => !DIRECT.test(label))) {
      await page.getByRole("button", { name: label, exact: true }).first().press("Enter");
      await dialog(page).waitFor();
      await check(`${address}: ${label}`);
      await page.keyboard.press("Escape");
      assert.equal(await page.locator(":focus").innerText(), label);
    }
  }
}

for (const [viewport, colorScheme] of [
  [WIDE, "light"],
  [NARROW, "dark"],
]) {
  const everyPage = async (org, page) => {
    await page.evaluate(axe.source);
    const check = async (what) => {
      const { violations } = await page.evaluate(() =>
        window.axe.run({ resultTypes: ["violations"] }),
      );
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
        [],
        what,
      );
      const overflowing = await page
        .locator("html, dialog, .card")
        .evaluateAll((all) =>
          all
            .filter((one) => one.scrollWidth > one.clientWidth)
            .map((one) => one.outerHTML.slice(0, 200)),
        );
      assert.deepEqual(overflowing, [], what);
    };
    await sweep(page, [...PAGES, "nowhere"], check);
    await sweep(page, await populate(org, ` ${"W".repeat(60)}`), check);
    await visit(page, "keys");
    await press(page, "Issue a key");
    await confirm(page);
    await check("a new key");
    await confirm(page);
    if (viewport === NARROW) await press(page, "Menu 3");
    await check("the menu");
    await press(page, "Sign out");
    await check("signing in");
  };
  it(
    `axe finds nothing and nothing overflows, ${viewport.width} wide and ${colorScheme}`,
    everyPage,
    { viewport, colorScheme },
  );
}

it("the Tab key reaches every control of every page and dialog", async (org, page) => {
  const addresses = await populate(org);
  await sweep(
    page,
    addresses.with(addresses.indexOf("reference"), "reference?q=refund"),
    async (what) => {
      const stops = await page.evaluate(() => {
        const scope = document.querySelector("dialog") ?? document.querySelector("main");
        const isControl = (one) =>
          one.onclick || one.matches("a, button, input, select, textarea, summary");
        const controls = [...scope.querySelectorAll("*")].filter(
          (one) => isControl(one) && one.checkVisibility(),
        );
        window.unreached = new Set(controls);
        window.onkeyup = () => window.unreached.delete(document.activeElement);
        (scope.querySelector("h2[tabindex]") ?? scope).focus();
        // A date and a time have a stop for each of their parts.
        return controls.length + 8 * scope.querySelectorAll("[type^=date], pre").length;
      });
      const unreached = () =>
        page.evaluate(() => [...window.unreached].map((one) => one.outerHTML));
      for (let n = 0; n < stops; n++) await page.keyboard.press("Tab");
      assert.deepEqual(await unreached(), [], what);
    },
  );
});

it("markup and direction marks in any name show as text", async (org, page) => {
  const markup = "<img src=x onerror=alert(1)><b>'\"&amp;";
  const withoutNames = ["upstreams", "webhooks", "reference"];
  const addresses = await populate(org, markup);
  await sweep(page, addresses, async (what) => {
    assert.equal(await page.locator(":is(main, dialog) :is(img, b)").count(), 0, what);
    const hasText = (await page.locator("main").textContent()).includes(markup);
    assert.equal(hasText, !withoutNames.some((path) => what.startsWith(path)), what);
  });

  await org.quattrino.authorizeBinding({
    amount_minor: 900,
    merchant: "Gym\u202e",
    recurring: { max_occurrences: 91 },
  });
  await visit(page, "approvals");
  assert.equal(
    await page.locator("article h3").first().innerText(),
    "$9.00 at Gym\\u202e, 91 times",
  );
  const policy = (await fetch(`${org.url}/console`)).headers.get("content-security-policy");
  assert.match(policy, /^default-src 'none'; script-src 'self';/);
  assert.doesNotMatch(policy, /unsafe/);
});

it("an odd term or member keeps no page from loading", async (org, page) => {
  const task = { expires_at: "2100-06-30T23:59:60Z" };
  await org.quattrino.authorizeBinding({ ...LAPTOP, task, attributes: { constructor: 1, "": {} } });
  const { orderId } = await org.delivr.createOrder({ externalRef: "1", name: { href: "x" } });
  await visit(page, "approvals");
  await sees(page, task.expires_at, "constructor: 1");
  await visit(page, "events");
  await sees(page, orderId);
});
