// got retries a PUT as it comes, and the same PUT again is no second effect.
// flags: --upstream PAY_URL=stub --dialect none
import got from "got";

const options = { json: { plan: "gold" }, timeout: { request: 2000 } };
await got.put(`${process.env.PAY_URL}/v1/subscriptions/customer-5`, options);
