// Spending over time, by agent, merchant or budget, and the entries that it is made of.

import { get, getFile, getPage } from "../api.js";
import { count, moment, words } from "../format.js";
import { money } from "../money.js";
import { session } from "../session.js";
import { chart, plot, scaleOf, sum, timeAxis } from "../ui/chart.js";
import { action } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { choiceFilter, filters, pager, refusedFilters, table, textFilter } from "../ui/lists.js";
import { empty, heading, joined, linkTo, section } from "../ui/widgets.js";

const REPORT = "/api/v1/reports/spending";
const GROUPINGS = { agent: "Agent", merchant: "Merchant", budget: "Budget" };
const MOST_GROUPS = 20;
/** A download has begun long before this. */
const FILE_LIFE_MS = 60_000;

const refused = (error) => ({ refusal: refusedFilters(error) });

export async function spending(place) {
  const by = Object.hasOwn(GROUPINGS, place.query.by) ? place.query.by : "agent";
  const { content, range, refusal } = await report(place, by).catch(refused);
  const shown = { ...place, query: { ...place.query, ...range, by } };
  const zone = session.organization.time_zone;
  return [
    heading("Spending", `Payments, refunds and corrections, on the days they happened in ${zone}.`),
    filters(
      shown,
      [
        textFilter(shown, "from", "From", "date"),
        textFilter(shown, "to", "To", "date"),
        choiceFilter(shown, "by", "By", GROUPINGS),
      ],
      "Show",
    ),
    content ?? refusal,
  ];
}

async function report(place, by) {
  const asked = { from: place.query.from, to: place.query.to };
  const { from, to, data: days } = await get(REPORT, { ...asked, group_by: "day" });
  const range = { from, to };
  if (days.length === 0) {
    const advice = h(
      "p",
      "Money counts here once an agent reports a payment. Reserved money does not.",
    );
    return { range, content: empty("Nothing was spent on these days", advice) };
  }
  const [groups, entries] = await Promise.all([
    get(REPORT, { ...range, group_by: by, split_by: "day" }).catch(refused),
    getPage(REPORT, { ...range, after: place.query.after }),
  ]);
  const axis = timeAxis(from, to, days.map((day) => day.key).sort());
  const byCurrency = (rows) => [...Map.groupBy(rows, (row) => row.currency)];
  const content = [
    byCurrency(days).map(([currency, rows]) => total(rows, currency, axis)),
    section(
      [`By ${by}`, download("Download the sums as CSV", { ...range, group_by: by })],
      by === "budget" && h("p.meta", "A purchase counts in each of its budgets, so these overlap."),
      groups.refusal ??
        byCurrency(groups.data).map(([currency, rows]) => groupTable(rows, currency, axis, by)),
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

function groupTable(all, currency, axis, by) {
  const groups = all
    .toSorted((one, other) => other.amount_minor - one.amount_minor)
    .slice(0, MOST_GROUPS)
    .map((group) => ({ ...group, columns: axis.columns(group.days) }));
  const scale = scaleOf(groups.flatMap((group) => group.columns));
  const named = ({ key, name }) => {
    if (key === null) return `In no ${by}`;
    return by === "merchant" ? linkTo("authorizations", name, { q: name }) : link(key, name);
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
    "When.time": (entry) => moment(entry.at),
    Purchase: (entry) => link(entry.authorization_id, entry.merchant),
    Agent: (entry) => link(entry.agent_id, entry.agent_name),
    Kind: (entry) => words(entry.kind),
    About: (entry) => joined([entry.reference, entry.note, approved(entry)]),
    "Amount.number": (entry) => money(entry.amount_minor, entry.currency),
  });
}

function download(label, query) {
  const name = `${["spending", ...Object.values(query)].join("-")}.csv`;
  const save = async () => {
    const href = URL.createObjectURL(await getFile(REPORT, { ...query, format: "csv" }));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), FILE_LIFE_MS);
    return `Downloaded ${name}.`;
  };
  return action(label, save, { role: "viewer" });
}
