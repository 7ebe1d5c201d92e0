// Money that was paid, or may have been, and edits that would overwrite what their sender never
// saw.

import assert from "node:assert/strict";
import { test } from "node:test";
import { CABLE, pay } from "./activity.js";
import { browser, init, it, newFile, start } from "./harness.js";
import {
  confirm,
  dialog,
  fact,
  field,
  fill,
  follow,
  open,
  press,
  row,
  sees,
  visit,
} from "./support.js";

it("an overspent purchase stands out in the list, on its page and among the signals", async (org, page) => {
  const { authorization_id: id } = await org.quattrino.authorizeBinding(CABLE);
  await org.quattrino.recordOutcome(id, {
    status: "succeeded",
    amount_minor: CABLE.amount_minor + 150,
  });
  await visit(page, "signals");
  await sees(page, "A payment of more than was authorized.");
  await visit(page, "authorizations");
  await follow(row(page, "Overspent"), id);
  await sees(page, "That is $1.50 more than was authorized.");
  assert.equal(await fact(page, "Above what was authorized"), "$1.50");
});

it("the owner finds money that is held unreported, and settles it", async (org, page) => {
  await org.setPolicy({ on_expiry: "hold" });
  await pay(org, CABLE);
  const { authorization_id: id } = await org.quattrino.authorizeBinding(CABLE);
  await org.advanceClock(900);
  await visit(page, "authorizations?status=unreported");
  assert.equal(await page.locator("tbody tr").count(), 1);
  await follow(row(page, "Unreported"), id);
  await sees(page, "the agent may have paid it", "$19.99 stays reserved.");
  assert.equal(await fact(page, "Reserved"), "$19.99");
  await press(page, "Reconcile");
  await confirm(page, { "Really spent": "0" });
  await visit(page, "authorizations?status=unreported");
  await sees(page, "Nothing matches");
});

test("under serve, a new agent's money stays reserved unless the owner says otherwise", async (t) => {
  const db = newFile();
  const { keys } = init(db);
  const page = await open(browser, { keys, url: (await start(t, "serve", db)).url });
  t.after(() => page.close());
  await visit(page, "agents");
  await press(page, "New agent");
  assert.equal(await field(dialog(page), "Money left unreported").inputValue(), "hold");
});

it("a reconcile does not undo a refund that came while its dialog was open", async (org, page) => {
  const id = await pay(org, CABLE);
  await visit(page, `authorizations?id=${id}`);
  await press(page, "Reconcile");
  await fill(page, { "Really spent": "18" });
  await org.owner("POST", `/api/v1/authorizations/${id}/reconcile`, { amount_minor: 500 });
  await page.keyboard.press("Enter");
  await sees(dialog(page), "Now $5.00 counts as spent.");
  assert.equal((await org.quattrino.getAuthorization(id)).spent_minor, 500);
  await confirm(page);
  assert.equal((await org.quattrino.getAuthorization(id)).spent_minor, 1800);
});

it("an edit of a budget does not overwrite one that came while its dialog was open", async (org, page) => {
  const made = await org.owner("POST", "/api/v1/envelopes", { name: "Team", amount_minor: 900 });
  const path = `/api/v1/envelopes/${made.envelope_id}`;
  await visit(page, `budgets?id=${made.envelope_id}`);
  await press(page, "Edit");
  await fill(page, { Amount: "20" });
  await org.owner("PATCH", path, { amount_minor: 100 });
  await page.keyboard.press("Enter");
  await sees(dialog(page), "Nothing was saved, since the envelope changed meanwhile: Amount.");
  await confirm(page);
  assert.equal((await org.owner("GET", path)).amount_minor, 2000);
});

it("a suspension signs the console out, and says why", async (org, page) => {
  await fetch(`${org.url}/admin/organizations/${org.organizationId}/suspend`, {
    method: "POST",
    headers: { authorization: "Bearer semel_test_admin" },
  });
  await sees(page, "This organization is suspended.");
});
