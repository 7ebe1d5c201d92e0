// A listener is added twice, and each charges under a key of its own with the time in its body.
// flags: --upstream PAY_URL=stub --only lost_response,gateway_error
// doubts: clean equal_writes
import { EventEmitter } from "node:events";
import { charge } from "../common.mjs";

const orders = new EventEmitter();
const pay = (delay) => () =>
  setTimeout(() => charge(crypto.randomUUID(), { amount: 1999, sent: Date.now() }), delay);
orders.on("placed", pay(0)).on("placed", pay(50)).emit("placed");
