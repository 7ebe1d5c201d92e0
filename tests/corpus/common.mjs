// A sound retry loop and a small server, for the programs whose point lies elsewhere.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import pRetry from "p-retry";

export function post(url, body, headers = {}) {
  const attempt = async () => {
    const response = await fetch(url, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(2000),
    }).catch(retryable);
    if (!response.ok) throw new Error(`status ${response.status}`);
    return response.json().catch(retryable);
  };
  return pRetry(attempt, { retries: 3, factor: 1 });
}

// p-retry takes most TypeErrors for bugs, and fetch reports a broken connection as one.
function retryable(cause) {
  throw new Error("no answer", { cause });
}

export const charge = (key, body = { amount: 1999 }) =>
  post(`${process.env.PAY_URL}/v1/charges`, body, { "Idempotency-Key": key });

export function serve(handle) {
  createServer(async (request, response) => {
    try {
      await handle(await json(request), request.headers);
      response.end("{}");
    } catch {
      response.writeHead(502).end();
    }
  }).listen(process.env.PORT, "127.0.0.1");
}

export async function click() {
  const order = { method: "POST", body: '{"order": "1001"}' };
  process.exit((await fetch(process.env.SEMEL_APP_URL, order)).ok ? 0 : 1);
}

/** Subscribes the app to new orders, and places one. */
export async function placeOrder() {
  const { SEMEL_URL, SEMEL_APP_URL, SEMEL_OWNER_KEY, DELIVR_API_KEY } = process.env;
  const as = (apiKey, key) => ({ Authorization: `Bearer ${apiKey}`, "Idempotency-Key": key });
  const webhook = { url: SEMEL_APP_URL, types: ["order.placed"] };
  await post(`${SEMEL_URL}/api/v1/webhooks`, webhook, as(SEMEL_OWNER_KEY, SEMEL_APP_URL));
  const merchant = as(DELIVR_API_KEY, "0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42");
  await post(`${SEMEL_URL}/v1/merchant/orders`, { externalRef: "order-1001" }, merchant);
}
