// A webhook's handler makes a new key each time that it is called.
// flags: --upstream PAY_URL=stub --app "$PROGRAM serve"
// fails: webhook_twice duplicate_effect
import { charge, placeOrder, serve } from "../common.mjs";

if (process.argv[2] === "serve") serve(() => charge(crypto.randomUUID()));
else await placeOrder();
