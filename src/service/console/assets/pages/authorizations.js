// The list of authorizations, and its search.

import { getPage, search } from "../api.js";
import { folded, inWords, moment } from "../format.js";
import { money } from "../money.js";
import { firstPurchase } from "../ui/curl.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import {
  betweenDays,
  choiceFilter,
  dayFilters,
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

const ALL = "/api/v1/authorizations";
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
      dayFilters(place),
    ]),
    await results(place).catch(refusedFilters),
  ];
}

/** The rows of a search, with those first whose key, reference or merchant is just what was typed. */
async function exactFirst({ search: q, ...others }, page) {
  if (!q || others.after) return page.data;
  const lookups = page.has_more ? ["key", "reference"] : [];
  const older = await Promise.all(lookups.map((name) => getPage(ALL, { ...others, [name]: q })));
  const all = [...older, page].flatMap(({ data }) => data);
  const isExact = ({ idempotency_key, outcome, merchant }) =>
    [idempotency_key, outcome?.reference, merchant].map(folded).includes(folded(q));
  const once = new Map(all.map((item) => [item.authorization_id, item]));
  return [...once.values()].sort((one, other) => isExact(other) - isExact(one));
}

async function results(place) {
  const { q, status, after } = place.query;
  const wanted = {
    search: q?.trim(),
    ...(status === "unreported" ? { unreported: true } : { status }),
    ...betweenDays(place.query),
    ...Object.fromEntries(OWNERS.map((name) => [name, place.query[name]])),
    after,
  };
  const page = await search(ALL, wanted);
  const rows = table(await exactFirst(wanted, page), (item) => item.authorization_id, {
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
  const { search: q, after, ...narrowing } = wanted;
  return noMatches(page, [
    q &&
      Object.values(narrowing).some(Boolean) &&
      h(
        "p",
        "The other filters apply too. ",
        linkTo("authorizations", "Search without them", { q }),
        ".",
      ),
    q &&
      h(
        "p",
        "An id, a key or a reference must be whole. A part of a merchant's name is enough. ",
        linkTo("orders", "Search the orders for it", { q }),
        ".",
      ),
  ]);
}
