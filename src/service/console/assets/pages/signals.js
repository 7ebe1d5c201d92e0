// Patterns in an agent's requests that look like a way around its policy.

import { get, getPage } from "../api.js";
import { count, moment, words } from "../format.js";
import { money } from "../money.js";
import { sum } from "../ui/chart.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { pager, table } from "../ui/lists.js";
import { badge, empty, heading } from "../ui/widgets.js";
import { statusBadges } from "./terms.js";

const MEANINGS = {
  split_amount: "Purchases that together are above the approval threshold or the maximum.",
  altered_wording: "A denied amount, asked for again in other words.",
  overspent: "A payment of more than was authorized.",
};

/** A signal has at most 100 requests, and each costs one to the server. */
async function requests({ kind, merchant, authorization_ids: ids }) {
  const items = await Promise.all(ids.map((id) => get(`/api/v1/authorizations/${id}`)));
  const sums = [...Map.groupBy(items, (item) => item.currency)].map(([currency, some]) =>
    money(sum(some.map((item) => item.amount_minor)), currency),
  );
  return {
    title: `${words(kind)} at ${merchant}`,
    about: `Together they ask for ${sums.join(" and ")}.`,
    content: table(items, (item) => item.authorization_id, {
      Request: (item) => link(item.authorization_id),
      "Amount.number": (item) => money(item.amount_minor, item.currency),
      Status: statusBadges,
    }),
  };
}

export async function signals(place) {
  const page = await getPage("/api/v1/signals", { after: place.query.after });
  const members = (signal) =>
    dialogButton(count(signal.authorization_ids.length, "request"), () => requests(signal), {
      role: "viewer",
    });
  const rows = table(page.data, (signal) => signal.signal_id, {
    Signal: ({ kind }) => [badge("warning", words(kind)), h("p.meta", MEANINGS[kind])],
    Merchant: (signal) => signal.merchant,
    Agent: (signal) => link(signal.agent_id),
    "Requests.whole": members,
    "Raised.time": (signal) => moment(signal.created_at),
  });
  const advice = h(
    "p",
    "A split amount, a reworded denial or an overspent purchase would be listed here.",
  );
  return [
    heading("Signals", "Requests and payments that look like a way around a policy."),
    page.data.length > 0 ? rows : empty("No signals", advice),
    pager(place, page, "signal_id"),
  ];
}
