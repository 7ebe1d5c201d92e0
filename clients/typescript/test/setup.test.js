import assert from "node:assert/strict";
import { test } from "node:test";
import { startSandbox } from "semel";

test("a sandbox has the ids, keys and rules of its setup file", async (t) => {
  const setup = new URL("../../../examples/setup.toml", import.meta.url);
  const sandbox = await startSandbox({ setup });
  t.after(() => sandbox.stop());
  assert.equal(sandbox.ids["envelopes.office"], "env_00b2a5e8d271c858");
  assert.deepEqual(
    [sandbox.keys.agent, sandbox.keys["approvers.finance"]],
    ["buyer-test-key", "semel_test_approver_finance"],
  );
  const decisions = [];
  for (const amount_minor of [10_000, 10_001, 20_001]) {
    decisions.push(
      (await sandbox.quattrino.authorizeBinding({ amount_minor, merchant: "Amazon" })).decision,
    );
  }
  assert.deepEqual(decisions, ["AUTHORIZED", "APPROVAL_REQUIRED", "DENIED"]);
});
