// A web server that remembers each order's key, in memory only.
// flags: --upstream PAY_URL=stub --app "$PROGRAM serve"
// fails: restart duplicate_effect
import { charge, click, serve } from "../common.mjs";

const keys = {};
if (process.argv[2] === "serve") {
  serve(({ order }) => {
    keys[order] ??= crypto.randomUUID();
    return charge(keys[order]);
  });
} else await click();
