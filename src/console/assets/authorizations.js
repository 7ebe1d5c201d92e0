// Authorizations: the list, its search, and the page of one.

import { find, get, post, search } from "./api.js";
import { agentNames, purchase, reasons, rulings } from "./approvals.js";
import { h } from "./dom.js";
import { moment, money, words } from "./format.js";
import { dialogButton, searchForm, select } from "./forms.js";
import { notFound, story } from "./story.js";
import {
  badge,
  curl,
  empty,
  facts,
  heading,
  PAGE_LENGTH,
  pager,
  subjectLink,
  table,
} from "./widgets.js";

const ALL = "/api/v1/authorizations";
const STATUSES =
  "active pending_approval needs_information answered consumed denied cancelled expired";

export async function authorizations(place) {
  const { id, q, status, after } = place.query;
  if (id) return one(place, await find(ALL, id));
  const page = await (q
    ? search(ALL, "authorization_id", q, ["key", "reference"])
    : get(ALL, { status, after, limit: PAGE_LENGTH }));
  const shown = page.data.filter((item) => !status || item.status === status);
  const names = await agentNames(shown);
  const options = {
    "": "Any status",
    ...Object.fromEntries(STATUSES.split(" ").map((s) => [s, words(s)])),
  };
  return [
    heading("Authorizations", "Every binding decision, newest first."),
    searchForm(
      place,
      "Id, key or reference",
      select("status", options, status, { "aria-label": "Status" }),
    ),
    shown.length === 0
      ? nothing(place)
      : table(shown, (item) => item.authorization_id, {
          Id: (item) => subjectLink(item.authorization_id),
          Merchant: (item) => item.merchant,
          "Amount.number": (item) => money(item.amount_minor, item.currency),
          Status: (item) => badge(item.status),
          "Agent.wide": (item) => names[item.agent_id],
          "Asked.wide": (item) => moment(item.created_at),
        }),
    pager(place, page, "authorization_id"),
  ];
}

export function firstPurchase() {
  const body = { mode: "binding", amount_minor: 1999, merchant: "Amazon" };
  return curl("POST", "/api/v1/authorize", { role: "agent", key: "order-1001", body });
}

function nothing({ query }) {
  return query.q || query.status
    ? empty(
        "Nothing matches",
        h("p", "Search for a whole id, Idempotency-Key or outcome reference."),
      )
    : empty("No authorizations yet", h("p", "An agent asks for one like this:"), firstPurchase());
}

async function one(place, item) {
  if (!item) return notFound(place);
  const { authorization_id: id, currency, outcome } = item;
  const cancel = () => ({
    title: `Cancel ${purchase(item)}?`,
    content: h("p", "Its money is freed, and the agent can no longer report an outcome."),
    submit: () => post(`${ALL}/${id}/cancel`).then(() => "Cancelled."),
  });
  return story(place, id, item, {
    title: purchase(item),
    actions:
      item.status === "active" ? dialogButton("Cancel it", cancel, "button.danger") : rulings(item),
    summary: [
      facts({
        Status: badge(item.status),
        Decision: words(item.decision),
        Agent: `${(await agentNames([item]))[item.agent_id]}, policy version ${item.policy_version}`,
        Spent: money(item.spent_minor, currency),
        Expires: !outcome && item.expires_at && moment(item.expires_at),
        Outcome: outcome && badge(outcome.status),
        "Reported late": outcome?.late && moment(outcome.recorded_at),
        Reference: outcome?.reference,
        Purpose: item.purpose,
      }),
      reasons(item),
    ],
  });
}
