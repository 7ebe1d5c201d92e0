// The list of authorizations, and its search.

import { search } from "../api.js";
import { inWords, moment } from "../format.js";
import { money } from "../money.js";
import { firstPurchase } from "../ui/curl.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import {
  choiceFilter,
  filters,
  noMatches,
  pager,
  refusedFilters,
  table,
  textFilter,
} from "../ui/lists.js";
import { empty, heading, joined, linkTo } from "../ui/widgets.js";
import { authorization } from "./authorization.js";
import { statusBadges } from "./terms.js";

const STATUSES = inWords(
  "active pending_approval needs_information answered consumed denied cancelled expired".split(" "),
);
/** Filters that other pages link to. */
const OWNERS = ["agent_id", "envelope_id", "task_id"];

export async function authorizations(place) {
  if (place.query.id) return authorization(place);
  const owners = OWNERS.map((name) => place.query[name] && link(place.query[name]));
  const whose = owners.some(Boolean) && [
    ["These are only those of ", joined(owners, " and "), ". "],
    linkTo(place.path, "Show all"),
  ];
  return [
    heading(
      "Authorizations",
      whose || "Every purchase that an agent has asked for, newest first. Dry runs are not kept.",
    ),
    filters(place, [
      textFilter(place, "q", "Id, key, reference or merchant"),
      choiceFilter(place, "status", "Status", { "": "Any", ...STATUSES, unreported: "Unreported" }),
      textFilter(place, "from", "From", "date"),
      textFilter(place, "to", "To", "date"),
    ]),
    await results(place).catch(refusedFilters),
  ];
}

/** The moment at which a day begins in the browser's time zone, `later` days on. */
function midnight(day, later) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.toJSON() ?? day;
}

async function results(place) {
  const { q, status, from, to, after } = place.query;
  const wanted = {
    search: q?.trim(),
    ...(status === "unreported" ? { unreported: true } : { status }),
    since: from && midnight(from, 0),
    until: to && midnight(to, 1),
    ...Object.fromEntries(OWNERS.map((name) => [name, place.query[name]])),
    after,
  };
  const page = await search("/api/v1/authorizations", wanted);
  const rows = table(page.data, (item) => item.authorization_id, {
    "Id.whole": (item) => link(item.authorization_id),
    Merchant: (item) => item.merchant,
    "Amount.number": (item) => item.amount_minor && money(item.amount_minor, item.currency),
    "Spent.number": (item) => money(item.spent_minor, item.currency),
    Status: statusBadges,
    Agent: (item) => link(item.agent_id),
    "Asked.time": (item) => moment(item.created_at),
  });
  return [
    page.data.length > 0 ? rows : nothing(wanted, page),
    pager(place, page, "authorization_id"),
  ];
}

function nothing(wanted, page) {
  if (!Object.values(wanted).some(Boolean)) {
    return empty(
      "No authorizations yet",
      h("p", "An agent asks for one like this:"),
      firstPurchase(),
    );
  }
  return noMatches(
    page,
    wanted.search &&
      h(
        "p",
        "An id, a key or a reference must be whole. A part of a merchant's name is enough. ",
        linkTo("orders", "Search the orders for it", { q: wanted.search }),
        ".",
      ),
  );
}
