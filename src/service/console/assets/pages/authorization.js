// The page of one authorization: how it stands, and what happened to it.

import { find } from "../api.js";
import { moment, words } from "../format.js";
import { money } from "../money.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { badge, caution, facts, heading, notFound, section } from "../ui/widgets.js";
import { corrections } from "./corrections.js";
import { approvalsSoFar, denialAhead, rulings } from "./rulings.js";
import { story } from "./story.js";
import {
  memberList,
  nowSpent,
  purchase,
  reasonList,
  statusBadges,
  termFacts,
  termLabel,
} from "./terms.js";

const DEADLINES = { active: "Expires", pending_approval: "Lapses", needs_information: "Lapses" };
const UNREPORTED =
  "It ended with no report, so the agent may have paid it. The agent can still report that. " +
  "If it cannot, the owner can reconcile the purchase with the bill.";

export async function authorization(place) {
  const item = await find("/api/v1/authorizations", place.query.id);
  if (!item) return notFound(place);
  const { authorization_id: id, currency, status, outcome } = item;
  const standing = facts({
    Status: statusBadges(item),
    Agent: [link(item.agent_id), `, under version ${item.policy_version} of its policy`],
    "Idempotency key": item.idempotency_key && h("span.id", item.idempotency_key),
    Asked: moment(item.created_at),
    [DEADLINES[status]]: DEADLINES[status] && moment(item.expires_at),
    Reserved: item.reserved_minor > 0 && money(item.reserved_minor, currency),
    "Counts as spent": money(item.spent_minor, currency),
    Reported: outcome && [badge(outcome.status), " ", reported(item)],
    "Above what was authorized": item.overspent_minor && money(item.overspent_minor, currency),
    Reference: outcome?.reference,
    Refunded: item.refunded_minor > 0 && money(item.refunded_minor, currency),
    Reconciled: item.reconciled_at && moment(item.reconciled_at),
    "Personal data erased": item.redacted_at && moment(item.redacted_at),
    "Approvals.wide": approvalsSoFar(item),
    "Why.wide": reasonList(item),
    "Why it was held.wide": heldReasons(item),
    "The answer.wide": memberList(item.answer, currency, termLabel),
  });
  const terms = termFacts(item);
  return [
    heading(purchase(item), h("span.id", id), rulings(item), corrections(item)),
    item.unreported && caution(UNREPORTED),
    denialAhead(item),
    h("div.card", standing),
    terms && section("Terms", h("div.card", terms)),
    await story(id, item, particulars),
  ];
}

/** Unless they are still its reasons. */
function heldReasons({ held_reasons: held = [], reasons, agent_id }) {
  const areSame = JSON.stringify(held) === JSON.stringify(reasons);
  return !areSame && reasonList({ reasons: held, agent_id });
}

function reported({ outcome, currency }) {
  return `${money(outcome.amount_minor, currency)}${outcome.late ? ", after it had ended" : ""}`;
}

/** What an event adds to its name. Its `data` is the authorization as it stood just afterwards. */
function particulars({ type, data }) {
  const { currency, outcome, refund } = data;
  const line = (...texts) => h("p", texts.filter(Boolean).join(" "));
  const quoted = (label, text) => text && `${label}: “${text}”.`;
  const spent = nowSpent(data);
  const note = quoted("Note", data.rulings?.at(-1)?.note);
  switch (type.replace("authorization.", "")) {
    case "decided":
      return [line(`The decision: ${words(data.decision).toLowerCase()}.`), reasonList(data)];
    case "partly_approved":
    case "approved":
      return note && line(note);
    case "denied":
    case "rejected":
      return reasonList(data);
    case "answered":
      return memberList(data.answer, currency, termLabel);
    case "consumed":
    case "reported_late": {
      const payment =
        outcome.status === "failed" ? "The payment failed." : `Paid ${reported(data)}.`;
      return line(payment, quoted("Reference", outcome.reference), spent);
    }
    case "overspent":
      return line(`That is ${money(data.overspent_minor, currency)} more than was authorized.`);
    case "cancelled":
    case "cancelled_late":
    case "expired":
      return line(spent);
    case "reconciled":
      return line(note, spent);
    case "refunded": {
      const why = [quoted("Reason", refund.reason), quoted("Reference", refund.reference)];
      return line(`${money(refund.amount_minor, currency)} came back.`, ...why, spent);
    }
  }
}
