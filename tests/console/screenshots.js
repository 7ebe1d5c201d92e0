// Saves every page, empty, in use and with 10,000 rows, wide and narrow, for a person to look at.
// `console.png` is the picture for the README.
//
//     node screenshots.js FOLDER

import { startSandbox } from "semel";
import { CABLE, LAPTOP, PAGES, populate, retryAndReuse } from "./activity.js";
import { launch, NARROW, open, visit, WIDE } from "./support.js";

const folder = process.argv[2] ?? "screenshots";
const [sandbox, browser] = await Promise.all([startSandbox(), launch()]);
const org = await sandbox.organization({ name: "Acme", rate_limit_per_minute: null });

async function capture(state, addresses) {
  const looks = { wide: { viewport: WIDE }, narrow: { viewport: NARROW, colorScheme: "dark" } };
  for (const [look, options] of Object.entries(looks)) {
    const page = await open(browser, org, options);
    for (const address of addresses) {
      await visit(page, address);
      const name = address.replace(/\?.*/, "-one");
      await page.screenshot({ path: `${folder}/${state}-${look}-${name}.png` });
    }
    await page.close();
  }
}

async function pictureForReadme() {
  const org = await sandbox.organization({ name: "Acme" });
  await org.quattrino.authorizeBinding(LAPTOP, { idempotencyKey: "laptop-1001" });
  await retryAndReuse(org, CABLE, "order-1001");
  const page = await open(browser, org, {
    viewport: { width: 1180, height: 780 },
    deviceScaleFactor: 1.5,
  });
  await visit(page, "retries");
  await page.screenshot({ path: `${folder}/console.png` });
  await page.close();
}

async function crowd(worker) {
  for (let n = worker; n < 10_000; n += 20) {
    const terms = { amount_minor: n % 7 ? 1 + (n % 90) : 60_000, merchant: `Shop ${n % 300}` };
    await org.quattrino.authorizeBinding(terms, { idempotencyKey: `purchase-${n}` });
    await org.delivr.createOrder({ externalRef: `order-${n}` });
  }
}

await pictureForReadme();
await capture("empty", PAGES);
const addresses = await populate(org);
await capture("used", addresses);
await Promise.all(Array.from({ length: 20 }, (_, worker) => crowd(worker)));
await capture("full", addresses);
await browser.close();
