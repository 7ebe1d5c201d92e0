// What the test files share: a sandbox with an organization for each test, and servers of their
// own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { startSandbox } from "semel";
import { launch, open } from "./support.js";

const SEMEL = process.env.SEMEL_BIN ?? "semel";

export const [sandbox, browser] = await Promise.all([startSandbox(), launch()]);
after(() => Promise.all([browser.close(), sandbox.stop()]));

/** Each test also fails on a script error and on anything that the page's policy blocks. */
export function it(name, body, { using = browser, ...options } = {}) {
  test(name, async () => {
    const org = await sandbox.organization({ rate_limit_per_minute: null });
    const page = await open(using, org, options);
    const errors = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on(
      "console",
      (line) => /Security.Policy|Trusted/.test(line.text()) && errors.push(line.text()),
    );
    await body(org, page).finally(() => page.close());
    assert.deepEqual(errors, []);
  });
}

/** The path of a file that does not exist yet. */
export function newFile() {
  const folder = mkdtempSync(`${tmpdir()}/semel-`);
  process.once("exit", () => rmSync(folder, { recursive: true }));
  return `${folder}/semel.db`;
}

export const init = (db) =>
  JSON.parse(execFileSync(SEMEL, ["init", "--db", db], { stdio: "pipe" }));

/** Runs `semel serve` or `semel sandbox` until the test `t` ends, or until `stop`. */
export async function start(t, command, db, address = "127.0.0.1:0") {
  const server = spawn(SEMEL, [command, "--db", db, "--listen", address, "--json", "--quiet"]);
  const exited = once(server, "exit");
  const stop = () => server.kill() && exited;
  t.after(stop);
  return { ...JSON.parse(await once(server.stdout, "data")), stop };
}

/**
 * Keeps the page's requests to `url` from the server until the function that it gives is called.
 */
export async function delay(page, url) {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await intercept(page, url, (route) => released.then(() => route.continue()));
  return release;
}

/** `page.route`, in force when it returns. Chromium can let the first requests slip past a route. */
export async function intercept(page, url, handler, options) {
  await page.route(url, handler, options);
  await page.route("**/livez", (route) => route.fulfill({ status: 204 }));
  await page.evaluate(async () => {
    while ((await fetch("/livez", { cache: "no-store" })).status !== 204);
  });
}
