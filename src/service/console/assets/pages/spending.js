// Spending over time, by agent, merchant or budget, and the entries that it is made of.

import { get, getFile, getPage } from "../api.js";
import { count, day, words } from "../format.js";
import { money } from "../money.js";
import { session } from "../session.js";
import { chart, plot, scaleOf, sum, timeAxis } from "../ui/chart.js";
import { action } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import {
  choiceFilter,
  dayFilters,
  filters,
  pager,
  refusedFilters,
  table,
  textFilter,
  typedIn,
} from "../ui/lists.js";
import { empty, heading, joined, linkTo, section } from "../ui/widgets.js";

const REPORT = "/api/v1/reports/spending";
const GROUPINGS = {
  agent: "Agent",
  merchant: "Merchant",
  budget: "Budget",
  attribute: "Attribute",
};
const MOST_GROUPS = 20;
/** A download has begun long before this. */
const FILE_LIFE_MS = 60_000;

const refused = (error) => ({ refusal: refusedFilters(error) });

export async function spending(place) {
  const by = Object.hasOwn(GROUPINGS, place.query.by) ? place.query.by : "agent";
  const { content, range, refusal } = await report(place, by).catch(refused);
  const shown = { ...place, query: { ...place.query, ...range, by } };
  const { merchant } = place.query;
  const zone = session.organization.time_zone;
  return [
    heading("Spending", `Payments, refunds and corrections, on the days they happened in ${zone}.`),
    filters(
      shown,
      [
        dayFilters(shown),
        choiceFilter(shown, "by", "By", GROUPINGS),
        by === "attribute" && textFilter(shown, "attribute", "Its name", "text"),
      ],
      "Show",
    ),
    h(
      "p",
      joined([
        ...(await monthLinks(place)),
        merchant && [
          `Only ${merchant} is shown. `,
          linkTo(place.path, "Show all", { ...shown.query, merchant: null, after: null }),
        ],
      ]),
    ),
    content ?? refusal,
  ];
}

/** A report's own range is this month, in the organization's time zone. */
async function monthLinks({ path, query }) {
  const last = new Date((await get(REPORT, { limit: 1 })).from);
  last.setUTCDate(0);
  const to = last.toJSON().slice(0, 10);
  const month = (label, from, to) => linkTo(path, label, { ...query, from, to, after: null });
  return [month("This month"), month("Last month", `${to.slice(0, 8)}01`, to)];
}

async function report(place, by) {
  const { merchant } = place.query;
  const asked = { from: place.query.from, to: place.query.to, merchant };
  const grouping = { group_by: by, attribute: by === "attribute" && place.query.attribute };
  const { from, to, data: days } = await get(REPORT, { ...asked, group_by: "day" });
  const range = { from, to, merchant };
  if (days.length === 0) {
    const advice = h(
      "p",
      "Money counts here once an agent reports a payment. Reserved money does not.",
    );
    return { range, content: empty("Nothing was spent on these days", advice) };
  }
  const [groups, entries] = await Promise.all([
    by === "attribute" && !grouping.attribute
      ? { refusal: empty("Type the attribute's name above, such as cost_center") }
      : get(REPORT, { ...range, ...grouping, split_by: "day" }).catch(refused),
    getPage(REPORT, { ...range, after: place.query.after }),
  ]);
  const axis = timeAxis(from, to, days.map((day) => day.key).sort());
  const byCurrency = (rows) => [...Map.groupBy(rows, (row) => row.currency)];
  const content = [
    byCurrency(days).map(([currency, rows]) => total(rows, currency, axis)),
    section(
      [`By ${by}`, download("Download the sums as CSV", { ...range, ...grouping })],
      by === "budget" && h("p.meta", "A purchase counts in each of its budgets, so these overlap."),
      groups.refusal ??
        byCurrency(groups.data).map(([currency, rows]) =>
          groupTable(rows, currency, axis, by, range),
        ),
    ),
    section(
      ["Entries, oldest first", download("Download the entries as CSV", range)],
      entryTable(entries.data),
      pager(place, entries, "entry_id", { labels: ["Oldest", "Newer"] }),
    ),
  ];
  return { range, content };
}

function total(days, currency, axis) {
  const columns = axis.columns(Object.fromEntries(days.map((day) => [day.key, day.amount_minor])));
  const title = `Spending in ${currency} by ${axis.unit}`;
  const figures = table(
    columns.filter((column) => column.minor),
    (column) => column.label,
    {
      [words(axis.unit)]: ({ label }) => label,
      "Amount.number": ({ minor }) => money(minor, currency),
    },
  );
  return h(
    "section.card",
    { "data-key": currency },
    h(
      "div",
      h("h2.total", money(sum(days.map((day) => day.amount_minor)), currency)),
      h("p.meta", title),
    ),
    chart(columns, currency, title),
    h("details", h("summary", "As a table"), figures),
  );
}

function groupTable(all, currency, axis, by, range) {
  const groups = all
    .toSorted((one, other) => other.amount_minor - one.amount_minor)
    .slice(0, MOST_GROUPS)
    .map((group) => ({ ...group, columns: axis.columns(group.days) }));
  const scale = scaleOf(groups.flatMap((group) => group.columns));
  const named = ({ key, name }) => {
    if (key === null) return by === "attribute" ? "Without it" : `In no ${by}`;
    if (by === "attribute") return key;
    if (by === "merchant") return linkTo("spending", name, { ...range, merchant: name });
    return link(key, by === "agent" ? null : name);
  };
  const rest = all.length - groups.length;
  return [
    table(groups, (group) => `${currency} ${group.key}`, {
      [GROUPINGS[by]]: named,
      [`By ${axis.unit}.trend`]: ({ columns }) => plot(columns, currency, scale, `By ${axis.unit}`),
      "Entries.number": (group) => group.entries.toLocaleString(),
      "Amount.number": (group) => money(group.amount_minor, currency),
    }),
    rest > 0 && h("p.meta", `The CSV also has ${count(rest, "smaller sum")} in ${currency}.`),
  ];
}

function entryTable(entries) {
  const approved = ({ approvers }) => approvers.length > 0 && `Approved by ${approvers.join(", ")}`;
  return table(entries, (entry) => entry.entry_id, {
    "Day.time": (entry) => day(entry.day),
    Purchase: (entry) => link(entry.authorization_id, entry.merchant),
    Agent: (entry) => link(entry.agent_id),
    Kind: (entry) => words(entry.kind),
    About: (entry) => joined([entry.reference, entry.note, approved(entry)]),
    "Amount.number": (entry) => money(entry.amount_minor, entry.currency),
  });
}

/** The file has the dates that are typed, and the page goes on to show those too. */
function download(label, shown) {
  const save = async () => {
    const form = document.querySelector(".filters");
    if (!form.reportValidity()) throw new Error("One of the dates is not whole.");
    const { from, to } = typedIn(form);
    const query = { ...shown, from, to };
    if (from !== shown.from || to !== shown.to) form.requestSubmit();
    const name = `${["spending", ...Object.values(query).filter(Boolean)].join("-")}.csv`;
    const href = URL.createObjectURL(await getFile(REPORT, { ...query, format: "csv" }));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), FILE_LIFE_MS);
    return `Downloaded ${name}.`;
  };
  return action(label, save, { role: "viewer" });
}
