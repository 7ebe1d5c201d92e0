// A web server that charges under the order's id.
// flags: --upstream PAY_URL=stub --app "$PROGRAM serve"
import { charge, click, serve } from "../common.mjs";

if (process.argv[2] === "serve") serve(({ order }) => charge(`order-${order}`));
else await click();
