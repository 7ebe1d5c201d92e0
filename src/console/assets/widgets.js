// The pieces that pages are made of.

import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";

export const PAGE_LENGTH = 25;

const TONES = {
  good: "active consumed delivered succeeded fresh pass",
  busy: "pending_approval needs_information in_flight inconclusive doubt warning",
  bad: "denied failed reused refused fail error",
  info: "placed assigned picked_up answered replay scheduled",
};

export function badge(code, text = words(code)) {
  const tone = Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(code));
  return h(`span.badge.${tone ?? "plain"}`, text);
}

export const heading = (title, about) => h("div.heading", h("h1", title), h("p", about));

export const section = (title, ...content) => h("section", h("h2", title), content);

export const empty = (title, ...advice) => h("div.card.empty", h("strong", title), advice);

export const block = (text) => h("pre", { tabindex: 0 }, text);

export const json = (value) => block(JSON.stringify(value, null, 2));

/** Text in which backticks mark code. */
export const prose = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

/** A command that works as it stands in a sandbox's first organization. */
export function curl(method, path, { role, key, body }) {
  return block(
    [
      `curl -X ${method} ${location.origin}${path}`,
      role && `-H "Authorization: Bearer \${${role.toUpperCase()}_KEY:-semel_test_${role}}"`,
      key && `-H 'Idempotency-Key: ${key}'`,
      body && `-H 'Content-Type: application/json' \\\n  -d '${JSON.stringify(body)}'`,
    ]
      .filter(Boolean)
      .join(" \\\n  "),
  );
}

export function subjectLink(id) {
  const page = id.startsWith("auth_") ? "authorizations" : "orders";
  return h("a.id", { href: withQuery(`#/${page}`, { id }) }, id);
}

/** A column's name may carry a class, as in `Amount.number`. `.wide` ones hide on a phone. */
export function table(items, keyOf, columns) {
  const cells = (tag, content) =>
    Object.entries(columns).map(([column, cell]) => {
      const [name, ...classes] = column.split(".");
      return h([tag, ...classes].join("."), content(name, cell));
    });
  const row = (item) =>
    h(
      "tr",
      { "data-key": keyOf(item) },
      cells("td", (_, cell) => cell(item)),
    );
  const head = h(
    "thead",
    h(
      "tr",
      cells("th", (name) => name),
    ),
  );
  return h("div.card.flush", h("table", head, h("tbody", items.map(row))));
}

export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** Links to the next page of a list and to its first. `cursor` names the place in the address. */
export function pager({ path, query }, page, idMember, cursor = "after") {
  const link = (after, text) =>
    h("a.button", { href: withQuery(`#/${path}`, { ...query, [cursor]: after }) }, text);
  const newest = query[cursor] && link(null, "Newest");
  const older = page.has_more && link(page.data.at(-1)[idMember], "Older");
  return (newest || older) && h("div.pager", newest, older);
}
