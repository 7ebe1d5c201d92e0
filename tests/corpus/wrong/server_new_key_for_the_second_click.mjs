// A server counts an order's failed payments, and has that count in its key.
// flags: --upstream PAY_URL=stub --app "$PROGRAM serve"
// fails: lost_always duplicate_effect
import { charge, click, serve } from "../common.mjs";

let failures = 0;
if (process.argv[2] !== "serve") await click();
serve(({ order }) =>
  charge(`order-${order}-${failures}`).catch((error) => {
    failures++;
    throw error;
  }),
);
