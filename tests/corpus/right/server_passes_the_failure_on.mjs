// got retries no POST by default, so the server answers 502 and the customer clicks again.
// flags: --upstream PAY_URL=stub --app "$PROGRAM serve" --strict
import got from "got";
import { click, serve } from "../common.mjs";

if (process.argv[2] !== "serve") await click();
serve(({ order }) =>
  got.post(`${process.env.PAY_URL}/v1/charges`, {
    json: { amount: 1999 },
    headers: { "Idempotency-Key": `order-${order}` },
    timeout: { request: 2000 },
  }),
);
