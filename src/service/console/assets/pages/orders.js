// Orders: the list, its search, and the page of one, where the owner is the dispatcher.

import { find, search, send } from "../api.js";
import { moment, words } from "../format.js";
import { money } from "../money.js";
import { curl } from "../ui/curl.js";
import { action } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { filters, noMatches, pager, refusedFilters, table, textFilter } from "../ui/lists.js";
import { badge, empty, facts, heading, linkTo, notFound } from "../ui/widgets.js";
import { redaction } from "./redaction.js";
import { story } from "./story.js";
import { memberList } from "./terms.js";

const ALL = "/v1/merchant/orders";
const NEXT = { placed: "assigned", assigned: "picked_up", picked_up: "delivered" };

const price = ({ price }) => money(price.amountMinor, price.currency);

export async function orders(place) {
  if (place.query.id) return one(place);
  return [
    heading("Orders", "Every delivery, newest first."),
    filters(place, textFilter(place, "q", "Id, key, quote or reference")),
    await results(place).catch(refusedFilters),
  ];
}

async function results(place) {
  const wanted = place.query.q?.trim();
  const page = await search(ALL, { search: wanted, after: place.query.after });
  const rows = table(page.data, (order) => order.orderId, {
    "Id.whole": (order) => link(order.orderId),
    Reference: (order) => order.externalRef,
    "Price.number": price,
    Status: (order) => badge(order.status),
    To: (order) => order.dropoff?.address,
    "Placed.time": (order) => moment(order.createdAt),
  });
  const nothing = () => (wanted ? noMatch(wanted, page) : noOrders());
  return [page.data.length > 0 ? rows : await nothing(), pager(place, page, "orderId")];
}

async function noMatch(q, page) {
  const quote = await find("/v1/merchant/quotes", q.toLowerCase());
  if (quote && !page.has_more) {
    const terms = facts({ Price: price(quote), "Valid until": moment(quote.expiresAt) });
    return empty("This is a quote that no order has used", terms);
  }
  return noMatches(
    page,
    h(
      "p",
      "The text must be whole, and an order's key is kept for only 24 hours. ",
      linkTo("authorizations", "Search the authorizations for it", { q }),
      ".",
    ),
  );
}

function noOrders() {
  const body = { externalRef: "order-1001", dropoff: { address: "Storgata 1, Oslo" } };
  return empty(
    "No orders yet",
    h("p", "A merchant places one like this:"),
    curl("POST", ALL, { role: "merchant", key: "0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42", body }),
  );
}

async function one(place) {
  const order = await find(ALL, place.query.id);
  if (!order) return notFound(place);
  const { orderId: id } = order;
  const status = NEXT[order.status];
  const step = async () => {
    await send("POST", `/v1/dispatch/orders/${id}/status`, { status });
    return `${words(status)}.`;
  };
  const stepping = status
    ? action(`Mark as ${words(status).toLowerCase()}`, step, { look: "primary" })
    : redaction(
        `${ALL}/${id}`,
        "Its addresses, parcels and notes",
        "Its reference, price and status",
      );
  const details = (place) =>
    memberList(
      Object.fromEntries(Object.entries(place ?? {}).filter(([name]) => name !== "address")),
    );
  const standing = facts({
    Status: badge(order.status),
    Price: price(order),
    From: order.pickup?.address,
    To: order.dropoff?.address,
    Quote: order.quoteId && h("span.id", order.quoteId),
    "Personal data erased": order.redactedAt && moment(order.redactedAt),
    Sender: details(order.pickup),
    Recipient: details(order.dropoff),
    "Parcels.wide":
      order.parcels?.length > 0 &&
      order.parcels.map((parcel, n) => [h("strong", `Parcel ${n + 1}`), memberList(parcel)]),
    "Notes.wide": order.notes,
  });
  const particulars = ({ type, data }) =>
    type === "order.updated" && h("p", data.notes ? `Notes: “${data.notes}”.` : "It has no notes.");
  return [
    heading(order.externalRef ?? "An order with no reference", h("span.id", id), stepping),
    h("div.card", standing),
    await story(id, order, particulars),
  ];
}
