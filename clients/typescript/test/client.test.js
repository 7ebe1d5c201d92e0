import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, describe, test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Delivr, DelivrError, Quattrino, QuattrinoError, startSandbox } from "semel";

const CABLE = { amount_minor: 1999, merchant: "Amazon" };
const LAPTOP = { amount_minor: 90_000, merchant: "Amazon" };
const KEYED = { idempotencyKey: "order-1001" };
const UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";

const sandbox = await startSandbox();
after(() => sandbox.stop());

const it = (name, body) => test(name, async () => body(await sandbox.organization()));
const column = async (org, member) => (await org.requests()).map((request) => request[member]);
const agent = (org, options) =>
  new Quattrino({ baseUrl: org.url, apiKey: org.keys.agent, ...options });

/** A client of a server that answers with `handler` until the test ends. */
async function clientOf(t, handler, options) {
  const server = createServer((_, response) => handler(response)).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const baseUrl = `http://127.0.0.1:${server.address().port}`;
  return new Quattrino({ baseUrl, apiKey: "key", ...options });
}

describe("retries", { concurrency: true }, () => {
  const calls = {
    "qtrn-": (org) => org.quattrino.authorizeBinding(CABLE),
    "qtrn-exec-": (org) => org.quattrino.execute(CABLE),
    "": (org) => org.delivr.createOrder({ dropoff: {} }),
  };
  for (const fault of ["close", "reset", "cut", "error"]) {
    for (const [prefix, call] of Object.entries(calls)) {
      it(`the default key ${prefix}<uuid> is kept across ${fault}`, async (org) => {
        await org.arm({ when: "after_commit", do: fault, times: 2 });
        const answer = await call(org);
        assert.equal(answer.idempotent_replay ?? answer.idempotentReplay, true);
        assert.deepEqual(await column(org, "result"), ["fresh", "replay", "replay"]);
        assert.match((await column(org, "key"))[2], new RegExp(`^${prefix}${UUID}$`));
      });
    }
  }

  it("they end in a network error that has the key", async (org) => {
    await org.arm({ when: "after_commit", do: "close", times: 2 });
    const error = await agent(org, { maxRetries: 1 })
      .authorizeBinding(CABLE)
      .catch((error) => error);
    assert.ok(error instanceof QuattrinoError);
    assert.deepEqual([error.code, error.status, error.retryable], ["network_error", 599, true]);
    const again = await org.quattrino.authorizeBinding(CABLE, error);
    assert.equal(again.idempotent_replay, true);
  });

  it("Retry-After is waited out unless it is very long", async (org) => {
    await org.arm({ when: "before", do: "error", status: 429, retry_after_seconds: 1 });
    await org.delivr.createOrder({ externalRef: "a" });
    assert.equal((await org.verdict()).verdict, "pass");
    await org.arm({ when: "before", do: "error", status: 429, retry_after_seconds: 600 });
    await assert.rejects(org.delivr.createQuote(), DelivrError);
  });

  it("a timeout and then the request in flight are retried", async (org) => {
    await org.arm({ when: "in_flight", do: "hold" });
    const bound = agent(org, { timeoutMs: 500, maxRetries: 8 }).authorizeBinding(CABLE, KEYED);
    const hold = await org.waitForHold();
    while (!(await column(org, "result")).includes("in_flight"));
    await org.release(hold);
    assert.equal((await bound).idempotent_replay, true);
  });

  test("a Retry-After that is a date is waited out unless it is very far", async (t) => {
    const soon = new Date(Date.now() + 3000).toUTCString();
    const dates = [soon, new Date(Date.now() + 600_000).toUTCString()];
    const arrivals = [];
    const q = await clientOf(t, (response) => {
      arrivals.push(Date.now());
      response.writeHead(503, { "retry-after": dates.shift() ?? "" }).end();
    });
    await assert.rejects(q.dryRun(CABLE), { status: 503 });
    assert.equal(arrivals.length, 2);
    assert.ok(arrivals[1] >= Date.parse(soon));
  });

  it("neither a decision nor a final refusal is retried", async (org) => {
    const denied = await org.quattrino.authorizeBinding({ ...CABLE, amount_minor: 1e6 }, KEYED);
    assert.equal(denied.decision, "DENIED");
    await assert.rejects(org.quattrino.authorizeBinding(CABLE, KEYED), {
      name: "QuattrinoError",
      code: "idempotency_key_reuse",
      retryable: false,
      details: { idempotency_key: "order-1001" },
    });
    assert.deepEqual(await column(org, "status"), [200, 409]);
  });

  it("a lost outcome is read back, and a replay then shows the present status", async (org) => {
    const { authorization_id: id } = await org.quattrino.authorizeBinding(CABLE, KEYED);
    await org.arm({ when: "after_commit", do: "close" });
    const ended = await org.quattrino.recordOutcome(id, { status: "succeeded", amount_minor: 15 });
    assert.equal(ended.outcome.amount_minor, 15);
    assert.equal((await org.quattrino.authorizeBinding(CABLE, KEYED)).status, "consumed");
    assert.deepEqual(await column(org, "status"), [200, null, 409, 200, 200]);
  });
});

for (const part of ["head", "body"]) {
  test(`the timeout ends a wait for the ${part}, with a signal and after a collection`, async (t) => {
    setFlagsFromString("--expose-gc");
    const collecting = setInterval(runInNewContext("gc"), 50);
    t.after(() => clearInterval(collecting));
    const slowly = (response) => {
      if (part === "body") response.write(" ");
      setTimeout(() => response.end('{"decision": "AUTHORIZED"}'), 10_000).unref();
    };
    const q = await clientOf(t, slowly, { timeoutMs: 500, maxRetries: 0 });
    // Only optimized code lets go of a local variable early enough for it to be collected.
    const aborted = { signal: AbortSignal.abort() };
    for (let n = 0; n < 3000; n++) await assert.rejects(q.dryRun(CABLE, aborted));
    const { signal } = new AbortController();
    await assert.rejects(q.dryRun(CABLE, { signal }), { code: "network_error" });
  });
}

for (const [status, paid, nextStep] of [
  ["succeeded", true, /Do not pay again/],
  ["failed", false, /The payment failed/],
]) {
  it(`a replay shows that the payment ${status}`, async ({ quattrino: q }) => {
    const first = await q.authorizeBinding(CABLE, KEYED);
    assert.equal(first.paid, false);
    const reported = await q.recordOutcome(first.authorization_id, { status });
    for (const now of [reported, await q.authorizeBinding(CABLE, KEYED)]) {
      assert.deepEqual([now.status, now.paid], ["consumed", paid]);
      assert.match(now.next_step, nextStep);
    }
  });
}

it("a payment is reported late", async (org) => {
  const { authorization_id: id } = await org.quattrino.authorizeBinding(CABLE);
  await org.advanceClock(16 * 60);
  const late = await org.quattrino.recordOutcome(id, { status: "succeeded", late: true });
  assert.deepEqual([late.status, late.paid, late.outcome.late], ["expired", true, true]);
});

test("only a report that contradicts the stored one is flagged and warned of", async (t) => {
  const q = (await sandbox.organization()).quattrino;
  const warned = t.mock.method(process, "emitWarning", () => {}).mock;
  const { authorization_id: id } = await q.authorizeBinding(CABLE);
  const report = { status: "succeeded", amount_minor: 1500, reference: "ch_1" };
  const conflicts = async (change) =>
    (await q.recordOutcome(id, { ...report, ...change })).outcome_conflict;
  for (const same of [{}, {}, { reference: null }]) assert.equal(await conflicts(same), false);
  assert.equal(warned.callCount(), 0);
  const others = [
    { status: "failed" },
    { amount_minor: 1 },
    { amount_minor: undefined },
    { reference: "ch_2" },
  ];
  for (const other of others) assert.equal(await conflicts(other), true);
  assert.equal(warned.callCount(), others.length);
  assert.match(warned.calls[0].arguments[0], new RegExp(`${id} already has .*ch_1.*failed`));
});

it("a child program is told to go past any proxy", async ({ env }) => {
  assert.match(env.no_proxy, /127\.0\.0\.1,localhost$|^\*$/);
  assert.equal(env.NO_PROXY, env.no_proxy);
});

it("execute takes all three routes", async (org) => {
  const q = org.quattrino;
  const { authorization_id } = await q.authorizeBinding(CABLE);
  assert.equal((await q.execute({ authorization_id })).transaction.status, "succeeded");
  await q.execute(CABLE, { route: "merchant-payments" });
  await q.execute({ service_id: "svc_demo" });
  assert.deepEqual((await column(org, "path")).slice(1), [
    "/api/v1/agent/transactions",
    "/api/v1/agent/merchant-payments/purchase",
    "/api/v1/agent/services/svc_demo/purchase",
  ]);
  await assert.rejects(q.execute(CABLE, { route: "services" }), /service_id/);
});

it("waiting ends with the ruling or the signal", async (org) => {
  const q = org.quattrino;
  const bind = async () => (await q.authorizeBinding(LAPTOP)).authorization_id;
  const [first, second] = [await bind(), await bind()];
  const signal = AbortSignal.timeout(50);
  await assert.rejects(q.waitForApproval(first, { signal }), { name: "TimeoutError" });
  const waiting = [q.waitForApproval(first), q.waitForApproval(second)];
  await Promise.all([org.approve(first), org.reject(second)]);
  assert.deepEqual([(await waiting[0]).status, (await waiting[1]).status], ["active", "denied"]);
  assert.equal((await q.cancel(first)).status, "cancelled");
});

it("the owner sets a policy, answers, moves the clock and resets", async (org) => {
  const q = org.quattrino;
  await org.setPolicy({ required_terms: ["purpose"] });
  await org.arm({ when: "before", do: "error", times: 9 });
  await org.clearFaults();
  await org.freezeClock();
  assert.deepEqual((await q.dryRun(CABLE)).missing, ["purpose"]);
  await org.answer((await q.authorizeBinding(CABLE)).authorization_id, { purpose: "Cable" });
  const bound = await q.authorizeBinding(CABLE);
  assert.deepEqual(await org.advanceClock(900), new Date(bound.expires_at));
  assert.equal((await q.getAuthorization(bound.authorization_id)).status, "expired");
  await org.reset();
  assert.deepEqual(await org.requests(), []);
});

it("an order is quoted, placed, found, changed and cancelled", async (org) => {
  const d = org.delivr;
  const quote = await d.createQuote({ parcels: [{ weightGrams: 1200 }] });
  assert.deepEqual(await d.getQuote(quote.quoteId), quote);
  assert.equal(await d.findOrder("a&b"), undefined);
  const order = await d.createOrder({ quoteId: quote.quoteId, externalRef: "a&b" });
  assert.deepEqual([await d.findOrder("a&b"), await d.getOrder(order.orderId)], [order, order]);
  assert.equal((await d.updateOrder(order.orderId, { notes: "Ring twice" })).notes, "Ring twice");
  assert.equal((await org.dispatch(order.orderId, "assigned")).status, "assigned");
  assert.equal((await d.cancelOrder(order.orderId)).status, "cancelled");
});

test("a derived key never changes, and is the Python client's", () => {
  assert.equal(Delivr.keyFor("order-1001-æ"), "a86229aa-ecfb-5a59-893a-1b53696cedda");
});

test("a wrong setting is named", () => {
  assert.throws(() => new Delivr({ baseUrl: sandbox.url, apiKey: "" }), /DELIVR_API_KEY/);
  assert.throws(() => new Delivr({ baseUrl: "localhost:4747", apiKey: "key" }), /http:/);
});

test("a sandbox that is never stopped lets Node exit, and a missing binary is named", () => {
  const script = 'import("semel").then((semel) => semel.startSandbox())';
  // The sandbox shares this stderr, so the call returns only once it has ended too.
  const run = (env) => spawnSync(process.execPath, ["-e", script], { env, timeout: 60_000 });
  const forgetful = run(process.env);
  assert.deepEqual([forgetful.status, forgetful.error], [0, undefined]);
  assert.match(String(run({ SEMEL_BIN: "/no/such/semel" }).stderr), /Cannot run \/no\/such/);
});
