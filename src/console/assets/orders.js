// Orders: the list, its search, and the page of one, where the owner is the dispatcher.

import { find, get, post, search } from "./api.js";
import { h } from "./dom.js";
import { moment, money, words } from "./format.js";
import { action, searchForm } from "./forms.js";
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

const ALL = "/v1/merchant/orders";
const NEXT = { placed: "assigned", assigned: "picked_up", picked_up: "delivered" };

const price = (order) => money(order.price.amountMinor, order.price.currency);

export async function orders(place) {
  const { id, q, after } = place.query;
  if (id) return one(place, await find(ALL, id));
  const page = await (q
    ? search(ALL, "orderId", q, ["key", "externalRef"])
    : get(ALL, { after, limit: PAGE_LENGTH }));
  return [
    heading("Orders", "Every delivery, newest first."),
    searchForm(place, "Id, key or reference"),
    page.data.length === 0
      ? nothing(place)
      : table(page.data, (order) => order.orderId, {
          Id: (order) => subjectLink(order.orderId),
          Reference: (order) => order.externalRef,
          "Price.number": price,
          Status: (order) => badge(order.status),
          "To.wide": (order) => order.dropoff?.address,
          "Placed.wide": (order) => moment(order.createdAt),
        }),
    pager(place, page, "orderId"),
  ];
}

function nothing({ query }) {
  if (query.q) {
    return empty(
      "Nothing matches",
      h("p", "Search for a whole id, Idempotency-Key or externalRef."),
    );
  }
  const body = { externalRef: "order-1001", dropoff: { address: "Storgata 1, Oslo" } };
  return empty(
    "No orders yet",
    h("p", "A merchant places one like this:"),
    curl("POST", ALL, { role: "merchant", key: "0b9f0c4e-6f1d-4a5e-9a3c-2d7e8f1a6b42", body }),
  );
}

function one(place, order) {
  if (!order) return notFound(place);
  const status = NEXT[order.status];
  const step = async () => {
    await post(`/v1/dispatch/orders/${order.orderId}/status`, { status });
    return `${words(status)}.`;
  };
  return story(place, order.orderId, order, {
    title: order.externalRef ?? "An order with no reference",
    actions: status && action(`Mark as ${words(status).toLowerCase()}`, step, "button.primary"),
    summary: facts({
      Status: badge(order.status),
      Price: price(order),
      From: order.pickup?.address,
      To: order.dropoff?.address,
      Quote: order.quoteId,
      Notes: order.notes,
    }),
  });
}
