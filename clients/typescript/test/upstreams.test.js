import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { startSandbox } from "semel";

const sandbox = await startSandbox();
after(() => sandbox.stop());

for (const [secondKey, verdict, charges] of [
  ["order-1001", "pass", 1],
  ["new", "fail", 2],
]) {
  test(`a lost answer from a test's own mock, retried under the key ${secondKey}`, async (t) => {
    let received = 0;
    const mock = createServer((_, response) => response.end(`{"id": "ch_${++received}"}`));
    t.after(() => mock.close().closeAllConnections());
    await once(mock.listen(0, "127.0.0.1"), "listening");
    const org = await sandbox.organization();
    const url = await org.addUpstream(`http://127.0.0.1:${mock.address().port}`, {
      key_member: "idempotency_key",
    });
    await org.arm({ when: "after_commit", do: "close" });

    const pay = (key) =>
      fetch(`${url}/payments`, { method: "POST", body: JSON.stringify({ idempotency_key: key }) });
    await assert.rejects(pay("order-1001"));
    assert.deepEqual(await (await pay(secondKey)).json(), { id: `ch_${charges}` });

    const judged = await org.verdict();
    assert.deepEqual([judged.verdict, judged.effects.upstream_writes], [verdict, charges]);
    assert.equal(received, charges);
  });
}
