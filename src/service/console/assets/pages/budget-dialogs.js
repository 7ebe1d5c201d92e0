// The three kinds of budget, and the dialogs that make, change and revoke one.

import { get } from "../api.js";
import * as field from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { optionsOf, RECORDS } from "../ui/links.js";
import { warningsOf } from "../ui/notices.js";
import { bind, boundTo, envelopeFields, liveAgents, toBind } from "./budget-users.js";

export const KINDS = {
  envelope: {
    noun: "envelope",
    prefix: "env",
    ...RECORDS.env,
    about: "An envelope is a budget that agents share, such as a team's for each month.",
  },
  task: {
    noun: "task",
    prefix: "task",
    ...RECORDS.task,
    about: "A task is a budget for one piece of work. It can be inside an envelope.",
  },
  delegation: {
    noun: "delegation",
    prefix: "del",
    ...RECORDS.del,
    about: "A delegation is a budget for one agent. It can be inside any other budget.",
  },
};

const PERIODS = { total: "In all", day: "Each day", week: "Each week", month: "Each month" };

/** The fields that say who may use it. */
async function users(kind, bound) {
  if (kind === KINDS.task) return [];
  if (kind === KINDS.envelope) return envelopeFields(bound);
  const agents = { "": "Choose an agent", ...(await optionsOf("agt")) };
  const hint = "It limits only the purchases that name it.";
  return field.choice("agent_id", "For", agents, { required: true, hint });
}

/** The field that says which budget it is inside. */
async function parent(kind) {
  if (kind === KINDS.envelope) return [];
  const isTask = kind === KINDS.task;
  const budgets = await Promise.all((isTask ? ["env"] : ["env", "task", "del"]).map(optionsOf));
  const options = Object.assign({ "": "No other budget" }, ...budgets);
  return field.choice(isTask ? "envelope_id" : "parent_id", "Inside", options);
}

const name = () => field.text("name", "Name", { required: true });
const amount = () => field.amount("amount_minor", "Amount", { required: true });

const bounds = () => [
  field.amount("max_amount_minor", "Most for a purchase", { placeholder: "No bound" }),
  field.percent("warn_at_percent", "Warning, in percent"),
  field.time("starts_at", "Starts", { hint: "At once, if it is empty." }),
  field.time("expires_at", "Ends", { hint: "Never, if it is empty." }),
  field.restriction(
    "Allowed merchants",
    field.lines("merchants", "Merchants", { hint: "One on each line." }),
  ),
];

/** That of the most agents, and in a tie that of the oldest. */
function usualCurrency(agents) {
  const groups = [...Map.groupBy(agents.toReversed(), (agent) => agent.policy.currency)];
  return groups.sort(([, one], [, other]) => other.length - one.length)[0]?.[0] ?? "USD";
}

export async function newBudgetDialog(kind, preset) {
  const agents = await liveAgents();
  const fields = [
    name(),
    amount(),
    field.currency(),
    field.choice("period", "Period", PERIODS),
    await parent(kind),
    await users(kind),
    bounds(),
  ];
  return {
    title: `New ${kind.noun}`,
    about: kind.about,
    form: new Form(fields, { currency: usualCurrency(agents), ...preset }),
    confirm: `Make the ${kind.noun}`,
    async submit(values, write) {
      const { counted, ...budget } = values;
      const ticked = toBind(values, {}, agents);
      const made = await write("POST", kind.path, budget);
      const reach =
        (await bind(ticked, made.envelope_id, write)) ||
        " It limits only the purchases that name it.";
      return `Made ${made.name}.${reach}${warningsOf(made)}`;
    },
  };
}

export async function changeDialog(kind, id) {
  const path = `${kind.path}/${id}`;
  let seen = await get(path);
  const agents = await liveAgents();
  const form = new Form([name(), amount(), bounds(), await users(kind, boundTo(id, agents))], seen);
  const catchUp = async (error) => {
    if (error.code !== "budget_changed") throw error;
    const before = seen;
    seen = await get(path);
    throw form.conflict(`the ${kind.noun}`, before, seen);
  };
  return {
    title: `Edit ${seen.name}`,
    about: "A change applies to new purchases. What is already active stays active.",
    form,
    confirm: "Save",
    async submit(values, write) {
      const { counted, ...changes } = form.changes();
      const ticked = toBind(values, seen, agents);
      const headers = { "if-match": `"${seen.version}"` };
      const saved = await write("PATCH", path, changes, headers).catch(catchUp);
      return `Saved ${saved.name}.${await bind(ticked, id, write)}`;
    },
  };
}

export function revocationDialog(kind, budget) {
  const named =
    kind === KINDS.envelope ? " An agent whose policy names it can then buy nothing." : "";
  return {
    title: `Revoke ${budget.name}?`,
    about:
      "It stops, and so does every budget inside it. Their open authorizations are cancelled, and " +
      `what was spent stays spent.${named} This cannot be undone.`,
    async submit(_, write) {
      await write("POST", `${kind.path}/${budget[kind.member]}/revoke`);
      return `Revoked ${budget.name}.`;
    },
  };
}
