// A browser, and activity for the console to show.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { Delivr } from "semel";

export const PAGES = "retries approvals budgets authorizations orders controls reference".split(
  " ",
);
export const WIDE = { width: 1280, height: 860 };
export const NARROW = { width: 375, height: 740 };
export const CABLE = { amount_minor: 1999, merchant: "Amazon", purpose: "USB-C cable" };
export const LAPTOP = { amount_minor: 89_900, merchant: "Framework", purpose: "A laptop" };

export function launch() {
  const onPath = () => String(execFileSync("which", ["chromium"])).trim();
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath(),
    args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
  });
}

/** Opens the link that the sandbox's banner gives. */
export async function open(browser, org, options = {}) {
  const page = await browser.newPage({ viewport: WIDE, locale: "en-US", ...options });
  await page.goto(`${org.url}/console#key=${org.keys.owner}`);
  await page.locator("nav a").first().waitFor();
  return page;
}

export async function visit(page, address) {
  const [path] = address.split("?");
  await page.evaluate((address) => {
    document.querySelector("main").replaceChildren();
    location.hash = `#/${address}`;
    dispatchEvent(new Event("changed"));
  }, address);
  await page.locator(`main > [data-key=${path}]`).waitFor();
}

/** Something for every page, with `text` in each name. Gives the addresses of every page. */
export async function populate(org, text = "") {
  const { quattrino: q, delivr } = org;
  const bind = (terms, key) =>
    q.authorizeBinding(
      { ...terms, merchant: terms.merchant && terms.merchant + text, purpose: `Office kit${text}` },
      { idempotencyKey: key + text },
    );
  const grant = (kind, name, terms) =>
    org.owner("POST", `/api/v1/${kind}`, { name: name + text, ...terms });

  const { envelope_id } = await grant("envelopes", "Office", {
    amount_minor: 200_000,
    period: "month",
  });
  const { task_id } = await grant("tasks", "Two monitors", { amount_minor: 80_000, envelope_id });
  await grant("delegations", "Cables", { amount_minor: 5000, agent_id: org.agentId });
  await grant("agents", "Tokyo buyer", { policy: { currency: "JPY" } });
  const monitor = { amount_minor: 32_900, merchant: "Dell", task_id };
  const paid = await bind(monitor, "monitor-1");
  await q.recordOutcome(paid.authorization_id, {
    status: "succeeded",
    reference: `receipt-77${text}`,
  });
  await bind(monitor, "monitor-2");
  await bind(LAPTOP, "laptop-1001");
  await bind({ amount_minor: 4500 }, "coffee-1001");
  const order = await delivr.createOrder(
    { externalRef: `order-1001${text}`, dropoff: { address: `Storgata 1, Oslo${text}` } },
    { idempotencyKey: Delivr.keyFor("order-1001") },
  );

  await org.arm({ when: "before", do: "error", status: 503, retry_after_seconds: 0 });
  await org.arm({ when: "after_commit", do: "close" });
  const cable = await bind(CABLE, "order-1001");
  await bind({ ...CABLE, amount_minor: 2999 }, "order-1001").catch(() => {});
  return [...PAGES, `authorizations?id=${cable.authorization_id}`, `orders?id=${order.orderId}`];
}
