// Browsers, and the steps that a person takes in the console.

import { execFileSync } from "node:child_process";
import { chromium, firefox } from "playwright-core";

export const WIDE = { width: 1280, height: 860 };
export const NARROW = { width: 375, height: 740 };

const onPath = (program) => String(execFileSync("which", [program])).trim();

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath("chromium"),
    args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
  });
}

/**
 * An ordinary Firefox, driven over WebDriver BiDi. Playwright's version is pinned for this: 1.66
 * sends a command that Firefox ESR 153 does not know.
 */
export function launchFirefox() {
  const executablePath = process.env.FIREFOX ?? onPath("firefox-esr");
  return firefox.launch({ channel: "moz-firefox", executablePath });
}

/** Opens the link that the sandbox's banner gives. */
export async function open(browser, { url, keys }, { key = keys.owner, ...options } = {}) {
  const page = await browser.newPage({ viewport: WIDE, locale: "en-US", ...options });
  page.setDefaultTimeout(20_000);
  await page.goto(`${url}/console#key=${key}`);
  await page.locator("main > [data-key]").waitFor();
  return page;
}

/** Waits for content that was read after this call. */
export async function visit(page, address) {
  await page.evaluate((address) => {
    document.querySelector("main").replaceChildren();
    location.hash = `#/${address}`;
    dispatchEvent(new Event("changed"));
  }, address);
  await page.locator("main:not([aria-busy]) h1").waitFor();
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const dialog = (page) => page.getByRole("dialog");
export const field = (scope, label) => scope.getByLabel(label, { exact: true });
export const row = (scope, text) => scope.locator("tbody tr, article").filter({ hasText: text });

/** By keyboard, so every flow shows that it needs no mouse. */
export const press = (scope, name) => button(scope, name).press("Enter");
export const follow = (scope, name) => scope.getByRole("link", { name }).first().press("Enter");

export async function sees(scope, ...texts) {
  for (const text of texts) await scope.getByText(text).filter({ visible: true }).first().waitFor();
}

/** The value beside a name, in a list of facts. */
export function fact(scope, name) {
  return scope.locator(`dt:text-is("${name}") + dd`).first().innerText();
}

/** Fills in the open dialog. `values` maps each label to a text, an option's text, or a tick. */
export async function fill(page, values) {
  for (const [label, value] of Object.entries(values)) {
    const control = field(dialog(page), label);
    const isSelect = await control.evaluate((element) => element.matches("select"));
    if (typeof value === "boolean") await control.setChecked(value);
    else await (isSelect ? control.selectOption({ label: value }) : control.fill(value));
  }
}

/** Fills in the open dialog, presses its last button and waits for it to close. */
export async function confirm(page, values = {}) {
  await fill(page, values);
  const open = await dialog(page).elementHandle();
  await dialog(page).getByRole("button").last().press("Enter");
  await open.waitForElementState("hidden");
}

/** The key or the secret that a dialog shows once. */
export async function secret(page) {
  const shown = await page.locator("dialog pre").innerText();
  await confirm(page);
  return shown;
}
