// The dialog that edits an agent's policy.

import { send } from "./api.js";
import { h } from "./dom.js";
import { toMajor, toMinor } from "./format.js";
import { field, input, select, valuesOf } from "./forms.js";

const AMOUNTS = { max_amount_minor: "Most for a purchase", approval_above_minor: "Approval above" };
const LIMITS = {
  day: "Daily limit",
  week: "Weekly limit",
  month: "Monthly limit",
  total: "Total limit",
};
/** A label, and what an empty field means. */
const LISTS = {
  allowed_merchants: ["Allowed merchants", null],
  blocked_merchants: ["Blocked merchants", []],
  required_terms: ["Required terms", []],
  blocked_actions: ["Blocked actions", []],
  commitments: ["Commitments without approval", []],
  disclosures: ["Disclosures without approval", []],
  fulfillment_countries: ["Countries to deliver to", null],
};
const CHOICES = {
  on_expiry: ["Money left unreported", { release: "Is freed", charge: "Counts as spent" }],
  on_split: ["A split amount", { record: "Is recorded", require_approval: "Needs approval" }],
};

export function policyDialog({ agent_id, name, policy }) {
  const amount = (member, label, minor) => {
    const value = minor != null && toMajor(minor, policy.currency);
    return field(label, input(member, { value, inputmode: "decimal", placeholder: "No bound" }));
  };
  const limitFor = (period) => policy.limits?.find((limit) => limit.period === period);
  const list = ([member, [label, whenEmpty]]) => {
    const placeholder = whenEmpty === null && policy[member] === null ? "Any" : "None";
    const lines = policy[member]?.join("\n");
    return field(label, h("textarea", { name: member, placeholder, rows: 3 }, lines));
  };
  const fields = [
    field(
      "Currency",
      input("currency", { value: policy.currency, pattern: "[A-Za-z]{3}", required: true }),
    ),
    Object.entries(AMOUNTS).map(([member, label]) => amount(member, label, policy[member])),
    Object.entries(LIMITS).map(([p, label]) => amount(p, label, limitFor(p)?.amount_minor)),
    Object.entries(CHOICES).map(([member, [label, options]]) =>
      field(label, select(member, options, policy[member])),
    ),
    Object.entries(LISTS).map(list),
  ];
  const before = valuesOf(h("form", fields));
  return {
    title: `The policy of ${name}`,
    content: [
      h("p", "An amount of 0 blocks. Lists take one entry a line."),
      h("div.fields", fields),
    ],
    confirm: "Save",
    async submit(typed) {
      const changed = read(typed, before, policy);
      const saved = await send("PUT", `/api/v1/agents/${agent_id}/policy`, changed);
      return `Saved as version ${saved.policy_version}.`;
    },
  };
}

function read(typed, before, policy) {
  const minor = (member) => (typed[member].trim() ? toMinor(typed[member], typed.currency) : null);
  // A list that was not touched stays as it is: an empty one, which allows nothing, looks like none.
  const list = (member) => {
    if (typed[member] === before[member]) return policy[member];
    const entries = typed[member]
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    return entries.length > 0 ? entries : LISTS[member][1];
  };
  const each = (members, value) => Object.keys(members).map((member) => [member, value(member)]);
  const limits = each(LIMITS, minor).filter(([, amount]) => amount !== null);
  const limit = ([period, amount_minor]) => {
    const earlier = policy.limits?.find((each) => each.period === period);
    return { ...earlier, period, amount_minor };
  };
  return Object.fromEntries([
    ...Object.entries(policy),
    ["currency", typed.currency],
    ["limits", limits.map(limit)],
    ...each(AMOUNTS, minor),
    ...each(CHOICES, (member) => typed[member]),
    ...each(LISTS, list),
  ]);
}
