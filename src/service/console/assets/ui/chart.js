// Amounts over time, as columns. A refund can take a column below the line.

import { money } from "../money.js";
import { h } from "./dom.js";

const DAY_MS = 86_400_000;
/** The finest unit is chosen that keeps a chart within about 100 columns. */
const UNITS = [
  { name: "day", mostDays: 100, length: 10, style: { dateStyle: "medium" } },
  { name: "month", mostDays: 3000, length: 7, style: { year: "numeric", month: "short" } },
  { name: "year", mostDays: Infinity, length: 4, style: { year: "numeric" } },
];

const daysFrom = (first, last) => (Date.parse(last) - Date.parse(first)) / DAY_MS + 1;

/**
 * The columns for the days `from` and `to`, written as `2030-01-31`. A long range is narrowed to
 * the `busyDays`, which are in order.
 */
export function timeAxis(from, to, busyDays) {
  const isLong = daysFrom(from, to) > UNITS[0].mostDays;
  const [first, last] = isLong ? [busyDays[0], busyDays.at(-1)] : [from, to];
  const unit = UNITS.find(({ mostDays }) => daysFrom(first, last) <= mostDays);
  const columnOf = (day) => day.slice(0, unit.length);
  const keys = new Set();
  for (let time = Date.parse(first); time <= Date.parse(last); time += DAY_MS) {
    keys.add(columnOf(new Date(time).toISOString()));
  }
  const format = new Intl.DateTimeFormat(undefined, { ...unit.style, timeZone: "UTC" });
  const labels = new Map([...keys].map((key) => [key, format.format(new Date(key))]));
  return {
    unit: unit.name,
    /** From the amounts of days to `{label, minor}` for each column. */
    columns(days) {
      const byColumn = Map.groupBy(Object.entries(days), ([day]) => columnOf(day));
      const amounts = (key) => (byColumn.get(key) ?? []).map(([, minor]) => minor);
      return [...labels].map(([key, label]) => ({ label, minor: sum(amounts(key)) }));
    },
  };
}

export const sum = (amounts) => amounts.reduce((total, minor) => total + BigInt(minor), 0n);

/** The least and the most that any of these columns reach, with 0 between them. */
export function scaleOf(columns) {
  const amounts = [0n, ...columns.map((column) => column.minor)].sort((a, b) => Number(a - b));
  return { least: amounts[0], most: amounts.at(-1) };
}

/** Only the columns. Charts that share a `scale` can be compared. */
export function plot(columns, currency, { least, most }, title) {
  const share = (minor) => `${(100 * Number(minor)) / Number(most - least || 1n)}%`;
  const said = ({ label, minor }) => `${label}: ${money(minor, currency)}`;
  const column = ({ label, minor }) => {
    if (minor === 0n) return h("div");
    const [tag, top, height] = minor > 0 ? ["i", most - minor, minor] : ["i.below", most, -minor];
    const style = `top: ${share(top)}; height: ${share(height)}`;
    return h("div", { title: said({ label, minor }) }, h(tag, { style }));
  };
  const spoken = `${title}. ${columns
    .filter(({ minor }) => minor)
    .map(said)
    .join("; ")}`;
  const props = { role: "img", "aria-label": spoken, style: `--zero: ${share(most)}` };
  return h("div.plot", props, columns.map(column));
}

export function chart(columns, currency, title) {
  const scale = scaleOf(columns);
  const ends = [...new Set([columns[0].label, columns.at(-1).label])];
  const span = (text) => h("span", text);
  return h(
    "div.chart",
    h(
      "div.amounts",
      [scale.most, scale.least].map((minor) => span(money(minor, currency))),
    ),
    plot(columns, currency, scale, title),
    h("div.dates", ends.map(span)),
  );
}
