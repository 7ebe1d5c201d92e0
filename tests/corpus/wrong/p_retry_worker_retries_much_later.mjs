// A worker's inner retries keep the key. Its outer one, half a minute later, would not.
// flags: --upstream PAY_URL=stub --worker "$PROGRAM work" --only lost_response,lost_always
// doubts: lost_always never_retried
import pRetry from "p-retry";
import { charge } from "../common.mjs";

if (process.argv[2] === "work") {
  setInterval(() => {}, 60_000);
  await pRetry((attempt) => charge(`order-1001-${attempt}`), { minTimeout: 30_000 });
}
