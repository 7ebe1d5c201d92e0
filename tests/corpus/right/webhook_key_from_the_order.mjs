// A webhook's handler charges under the id of the order that the event is about.
// flags: --upstream PAY_URL=stub --app "$PROGRAM serve"
import { charge, placeOrder, serve } from "../common.mjs";

if (process.argv[2] === "serve") serve((event) => charge(event.data.orderId));
else await placeOrder();
