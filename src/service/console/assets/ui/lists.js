// Tables, their pages and their filters.

import { address } from "../address.js";
import { capitalized, count } from "../format.js";
import { h } from "./dom.js";
import { announceChange } from "./notices.js";
import { caution, empty } from "./widgets.js";

/** The labels of the filters that the API knows under other names. */
const DATES = new Map([
  ["since", "From"],
  ["until", "To"],
]);

/**
 * `columns` maps each name to the function that fills its cells, or to `false` to leave it out. A
 * name may carry a class, as in `Amount.number`. On a phone, each row becomes a card.
 */
export function table(items, keyOf, columns) {
  const shown = Object.entries(columns).filter(([, cell]) => cell);
  const cells = (tag, content) =>
    shown.map(([column, cell]) => {
      const [name, ...classes] = column.split(".");
      return h([tag, ...classes].join("."), { "data-label": name }, content(name, cell));
    });
  const names = cells("th", (name) => name);
  const row = (item) => {
    const filled = cells("td", (_, cell) => {
      const content = h("div", cell(item));
      return content.hasChildNodes() && content;
    });
    return h("tr", { "data-key": keyOf(item) }, filled);
  };
  return h("div.card.flush", h("table", h("thead", h("tr", names)), h("tbody", items.map(row))));
}

/**
 * Links to a list's next page and to its first, and says if damaged records were left out. `cursor`
 * names the list's place in the address.
 */
export function pager({ path, query }, page, idMember, options = {}) {
  const { cursor = "after", labels = ["Newest", "Older"] } = options;
  const link = (after, text) =>
    h("a.button", { href: address(path, { ...query, [cursor]: after }), "data-key": text }, text);
  const first = query[cursor] && link(null, labels[0]);
  const next = page.has_more && link(page.searched_to ?? page.data.at(-1)?.[idMember], labels[1]);
  const damaged = page.unreadable_rows;
  return [
    damaged > 0 && caution(`${count(damaged, "damaged record")} could not be shown.`),
    (first || next) && h("div.pager", first, next),
  ];
}

/** Stands in place of an empty page of a search, which may not have reached the oldest records. */
export function noMatches(page, advice) {
  const title = page.has_more
    ? "Nothing matches so far, and there are older ones"
    : "Nothing matches";
  return empty(title, advice);
}

const filter = (label, control) => h("label.field", h("span", label), control);

export function textFilter({ query }, name, label, type = "search") {
  const props = { name, type, value: query[name], maxlength: 255, autocomplete: "off" };
  return filter(label, h("input", props));
}

/** `options` maps each value to its text. */
export function choiceFilter({ query }, name, label, options) {
  const option = ([value, text]) => h("option", { value, selected: value === query[name] }, text);
  const onchange = (event) => event.target.form.requestSubmit();
  return filter(label, h("select", { name, onchange }, Object.entries(options).map(option)));
}

/** What a form of filters holds now, whether or not it has been submitted. */
export const typedIn = (form) =>
  Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));

/** Puts its fields in the page's address, so that a search can be shared and gone back to. */
export function filters({ path, query }, fields, label = "Search") {
  const onsubmit = (event) => {
    event.preventDefault();
    const next = address(path, { ...query, after: null, ...typedIn(event.target) });
    if (next === location.hash) announceChange();
    else location.hash = next;
  };
  return h("form.filters", { role: "search", onsubmit }, fields, h("button", label));
}

/** Shows a refusal of the filters in place of the results, so that they can be corrected. */
export function refusedFilters(error) {
  if (!["invalid_request", "capacity_reached"].includes(error.code)) throw error;
  const message = error.message.replace(/^\w+/, (name) => DATES.get(name) ?? name);
  return h("p.card.problem", { role: "alert" }, capitalized(message));
}

/** The API's `since` and `until` for the days in the filters, in the browser's time zone. */
export function betweenDays({ from, to }) {
  const midnight = (day, later) => {
    const date = new Date(`${day}T00:00`);
    date.setDate(date.getDate() + later);
    return date.toJSON() ?? day;
  };
  return { since: from && midnight(from, 0), until: to && midnight(to, 1) };
}

export const dayFilters = (place) => [
  textFilter(place, "from", "From", "date"),
  textFilter(place, "to", "To", "date"),
];
