// The key lasts through retries, but not through a restart.
// flags: --upstream PAY_URL=stub
// fails: restart duplicate_effect
import { charge } from "../common.mjs";

await charge(`order-1001-${Date.now()}`);
