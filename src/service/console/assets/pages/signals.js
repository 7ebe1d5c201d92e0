// Patterns in an agent's requests that look like a way around its policy.

import { getPage } from "../api.js";
import { count, moment, words } from "../format.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { pager, table } from "../ui/lists.js";
import { badge, empty, heading } from "../ui/widgets.js";

const MEANINGS = {
  split_amount: "Purchases that together are above the approval threshold or the maximum.",
  altered_wording: "A denied amount, asked for again in other words.",
  overspent: "A payment of more than was authorized.",
};

export async function signals(place) {
  const page = await getPage("/api/v1/signals", { after: place.query.after });
  const members = ({ authorization_ids: ids }) =>
    h(
      "details",
      h("summary", count(ids.length, "request")),
      ids.map((id) => h("div", link(id))),
    );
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
