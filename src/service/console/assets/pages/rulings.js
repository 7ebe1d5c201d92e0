// What an approver can do with a purchase that waits: approve, reject or answer.

import { get } from "../api.js";
import { actorName, count, folded } from "../format.js";
import { session } from "../session.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { amount, choice, filled, json, lines, number, text, time } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { link, optionsOf } from "../ui/links.js";
import { caution } from "../ui/widgets.js";
import {
  COMMITMENTS,
  EXECUTIONS,
  isAmount,
  pathOf,
  purchase,
  reasonList,
  termFacts,
  termLabel,
} from "./terms.js";

/** The options for each term that is one of a few. */
const CHOICES = new Map([
  ["commitment", () => COMMITMENTS],
  ["execution", () => EXECUTIONS],
  ["envelope_id", () => optionsOf("env")],
  ["task_id", () => optionsOf("task")],
  ["delegated_authority_id", () => optionsOf("del")],
]);

/** The kind of field for each other term that is neither text nor an amount. */
const KINDS = [
  [/^(ttl_seconds|recurring\.max_occurrences)$/, number],
  [/^(disclosures|task\.merchants)$/, lines, "One on each line."],
  [/^task\.expires_at$/, time],
  [/^(task|recurring|subactions|attributes|fulfillment)$/, json, "As JSON."],
];

/** Each is confirmed in a dialog that names the purchase, since the list moves as others arrive. */
export function rulings(item) {
  const button = (label, describe, look) =>
    dialogButton(label, () => describe(item), { look, role: "approver" });
  const reject = button("Reject", rejection, "danger");
  if (item.status === "pending_approval") {
    // An approval that was already given is enough, once the policy asks for no more.
    const mayApprove = !hasApproved(item) || lackingAfterOwn(item) <= 0;
    return [reject, mayApprove && button("Approve", approval, "primary")];
  }
  return item.status === "needs_information" && [reject, button("Answer", answer, "primary")];
}

const approvals = ({ rulings }) => rulings.filter((ruling) => ruling.action === "approve");

/** Keys with one name are one person. */
const hasApproved = (item) =>
  approvals(item).some(
    ({ actor }) => folded(actor?.name) === folded(session.organization.caller.name),
  );

const lackingAfterOwn = (item) =>
  item.approvals_required - approvals(item).length - (hasApproved(item) ? 0 : 1);

export function denialAhead({ denial_reasons: reasons, agent_id }) {
  const warning = caution("As things stand, approving will deny it:");
  return reasons && h("div", warning, reasonList({ reasons, agent_id }));
}

/** Where one approval is not enough: how many it has, and whose. */
export function approvalsSoFar(item) {
  const [given, required] = [approvals(item), item.approvals_required];
  const names = given.map(({ actor }) => actor && actorName(actor)).filter(Boolean);
  const whose = names.length > 0 ? `, from ${names.join(", ")}` : "";
  return required > 1 && `It has ${given.length} of ${required} approvals${whose}.`;
}

function summary(item) {
  const asker = h("p", link(item.agent_id), " asks for it. ", approvalsSoFar(item));
  return [asker, termFacts(item), reasonList(item), h("p.meta.id", item.authorization_id)];
}

async function approval(listed) {
  const item = await get(pathOf(listed));
  const lacking = lackingAfterOwn(item);
  return {
    title: `Approve ${purchase(item)}?`,
    about:
      lacking > 0
        ? `It needs ${count(lacking, "more approval")} after yours.`
        : "Yours is the last approval. It releases the money, if every budget still allows that.",
    content: [summary(item), denialAhead(item)],
    form: new Form([text("note", "Note", { hint: "Optional. The agent can read it." })]),
    async submit(values, write) {
      const ruled = await write("POST", `${pathOf(item)}/approve`, filled(values));
      if (ruled.status === "active") return `Approved ${purchase(item)}.`;
      if (ruled.status === "pending_approval") return `It still waits. ${approvalsSoFar(ruled)}`;
      const content = reasonList(ruled);
      return { title: `${purchase(item)} was denied instead`, content };
    },
  };
}

function rejection(item) {
  return {
    title: `Reject ${purchase(item)}?`,
    content: summary(item),
    form: new Form([text("reason", "Reason", { hint: "Optional. The agent can read it." })]),
    async submit(values, write) {
      await write("POST", `${pathOf(item)}/reject`, filled(values));
      return `Rejected ${purchase(item)}.`;
    },
  };
}

async function termField(path) {
  const [label, required] = [termLabel(path), true];
  if (isAmount(path)) return amount(path, label, { required, positive: true });
  const options = await CHOICES.get(path)?.();
  if (options) return choice(path, label, { "": "Choose one", ...options }, { required });
  const [, kind = text, hint] = KINDS.find(([paths]) => paths.test(path)) ?? [];
  return kind(path, label, { required, hint });
}

async function answer(item) {
  return {
    title: `Answer a question: ${purchase(item)}`,
    content: summary(item),
    form: new Form(await Promise.all(item.missing.map(termField)), { currency: item.currency }),
    async submit(values, write) {
      await write("POST", `${pathOf(item)}/answer`, { terms: nested(values) });
      return "Answered. The agent can now ask again under a new key.";
    },
  };
}

/** From dotted paths to the shape of a request. */
function nested(values) {
  const terms = Object.create(null);
  for (const [path, value] of Object.entries(values)) {
    const steps = path.split(".");
    let parent = terms;
    for (const step of steps.slice(0, -1)) parent = parent[step] ??= Object.create(null);
    parent[steps.at(-1)] = value;
  }
  return terms;
}
