// Commands to copy.

import { apiKey } from "../session.js";
import { h } from "./dom.js";
import { block, linkTo, prose } from "./widgets.js";

/** Only a sandbox's first organization has the keys that everybody knows. */
const hasWellKnownKeys = () => apiKey.get() === "semel_test_owner";

/** A command, and where its key comes from if it does not work as it stands. */
export function curl(method, path, { role, key, body }) {
  const variable = `${role?.toUpperCase()}_KEY`;
  const bearer = hasWellKnownKeys() ? `\${${variable}:-semel_test_${role}}` : `$${variable}`;
  const parts = [
    `curl -X ${method} ${location.origin}${path}`,
    role && `-H "Authorization: Bearer ${bearer}"`,
    key && `-H 'Idempotency-Key: ${key}'`,
    body && `-H 'Content-Type: application/json' \\\n  -d '${JSON.stringify(body)}'`,
  ];
  const command = block(parts.filter(Boolean).join(" \\\n  "));
  return [command, role && !hasWellKnownKeys() && whereToGet(role, variable)];
}

function whereToGet(role, variable) {
  const more = role !== "admin" && [
    " The owner can issue more under ",
    linkTo("keys", "Keys"),
    ".",
  ];
  const first =
    role === "admin"
      ? "`semel init` printed it."
      : "`semel init`, or the admin who made this organization, gave you the first one.";
  return h("p.meta", prose(`Set \`${variable}\` to the ${role} key first. ${first}`), more);
}

export function firstPurchase() {
  const body = { mode: "binding", amount_minor: 1999, merchant: "Amazon" };
  return curl("POST", "/api/v1/authorize", { role: "agent", key: "order-1001", body });
}
