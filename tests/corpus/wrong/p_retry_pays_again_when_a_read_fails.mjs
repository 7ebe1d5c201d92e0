// A confirmation that cannot be read is taken for a payment that failed.
// flags: --upstream PAY_URL=stub
// fails: read_fails duplicate_effect
import pRetry, { AbortError } from "p-retry";
import { charge } from "../common.mjs";

async function payAndConfirm(attempt) {
  const { id } = await charge(`order-1001-${attempt}`).catch((error) => {
    throw new AbortError(error);
  });
  const { status } = await fetch(`${process.env.PAY_URL}/v1/charges/${id}`);
  if (status >= 500) throw new Error("The payment is not confirmed.");
}
await pRetry(payAndConfirm, { retries: 2 });
