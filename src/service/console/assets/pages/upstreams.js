// The other APIs that the sandbox stands in front of.

import { get } from "../api.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { choice, filled, lines, number, text } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { table } from "../ui/lists.js";
import { empty, heading, linkTo } from "../ui/widgets.js";

const ALL = "/_sandbox/upstreams";
const DIALECTS = { ietf: "As in the IETF draft", stripe: "As Stripe's", none: "It ignores keys" };

export async function upstreams() {
  const { data } = await get(ALL);
  const rows = table(data, (upstream) => upstream.upstream_id, {
    Upstream: (upstream) => upstream.url,
    "Point your client at": (upstream) => h("code", upstream.proxy_url),
    "Key rules": (upstream) => DIALECTS[upstream.dialect],
    Traffic: (upstream) => linkTo("retries", "See its timelines", { q: upstream.url }),
  });
  const advice = h("p", "Add one, point your client at its proxy, arm a fault and see Retries.");
  return [
    heading(
      "Upstreams",
      "An upstream is another API. Requests that go to it through its proxy meet the sandbox's faults.",
      dialogButton("Add an upstream", upstreamDialog, { look: "primary" }),
    ),
    data.length > 0 ? rows : empty("No upstreams yet", advice),
  ];
}

function upstreamDialog() {
  const fields = [
    text("url", "URL", {
      required: true,
      hint: "Of a mock on this machine. The word stub needs no server.",
    }),
    choice("dialect", "Key rules", DIALECTS),
    text("key_header", "Header with the key", { placeholder: "Idempotency-Key" }),
    text("key_member", "Member with the key", { hint: "If the key is in the body." }),
    lines("compare", "Members to compare", { placeholder: "All" }),
    lines("ignore", "Members to ignore"),
    lines("repeatable", "Routes that are safe to repeat", { hint: "Such as POST /oauth/token." }),
    number("timeout_seconds", "Timeout, in seconds", { min: 1, placeholder: 10 }),
  ];
  return {
    title: "Add an upstream",
    about: "It stays until the sandbox stops. A list has one entry on each line.",
    form: new Form(fields),
    confirm: "Add",
    submit: async (values, write) =>
      `Point your client at ${(await write("POST", ALL, filled(values))).proxy_url}.`,
  };
}
