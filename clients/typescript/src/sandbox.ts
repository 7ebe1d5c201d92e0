// Runs `semel sandbox` for a test.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { type Founded, Organization, operator } from "./organization.js";

export interface Settings {
  name?: string;
  policy?: Record<string, unknown>;
  rate_limit_per_minute?: number | null;
  time_zone?: string;
}

/** The sandbox's first organization, and the way to more. */
export interface Sandbox extends Organization {
  /** A new one, which shares no key, budget, clock or fault with any other. */
  organization(settings?: Settings): Promise<Organization>;
  stop(): Promise<void>;
}

/** The binary in this platform's package, if that is installed. */
function bundledBinary(): string | undefined {
  try {
    const require = createRequire(import.meta.url);
    return require.resolve(`semel-${process.platform}-${process.arch}/bin/semel`);
  } catch {
    return undefined;
  }
}

/**
 * Starts a sandbox on a free port. It ends when Node does. The binary is `SEMEL_BIN`, or else the
 * one in this platform's package, or else `semel` from PATH. With `setup`, its first organization
 * is the one that this TOML file describes.
 */
export async function startSandbox({ setup }: { setup?: string | URL } = {}): Promise<Sandbox> {
  const binary = process.env.SEMEL_BIN || bundledBinary() || "semel";
  const flags = ["--listen", "127.0.0.1:0", "--json", "--quiet"];
  if (setup) flags.push(`--setup=${setup instanceof URL ? fileURLToPath(setup) : setup}`);
  const child = spawn(binary, ["sandbox", ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
    // A SEMEL_DB meant for another server must not reach this one.
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^SEMEL_/.test(name))),
  });
  await once(child, "spawn").catch((cause) => {
    throw new Error(`Cannot run ${binary}. Put semel on PATH, or set SEMEL_BIN.`, { cause });
  });
  const exited = once(child, "exit");
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  if (!line) throw new Error(`${binary} exited with status ${(await exited)[0]}.`);
  const ready: Founded & { url: string; keys: { admin: string } } = JSON.parse(line);

  const kill = () => child.kill();
  process.once("exit", kill);
  // A test that forgets to stop it must not hang.
  child.unref();
  (child.stdout as Socket).unref();

  const admin = operator(ready.url, ready.keys.admin);
  return Object.assign(new Organization(ready.url, ready), {
    async organization(settings: Settings = {}) {
      const { body } = await admin.call<Founded>("POST", "/admin/organizations", settings);
      return new Organization(ready.url, body);
    },
    async stop() {
      process.off("exit", kill);
      child.ref();
      kill();
      await exited;
    },
  });
}
