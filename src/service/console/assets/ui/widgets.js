// The pieces that pages are made of.

import { address } from "../address.js";
import { words } from "../format.js";
import { h } from "./dom.js";

const TONES = {
  good: "active consumed delivered succeeded fresh pass done",
  busy: "pending_approval needs_information in_flight inconclusive doubt warning paused unreported",
  bad: "denied failed declined reused refused fail error disabled overspent blocked",
  info: "placed assigned picked_up answered replay scheduled armed",
};

export function badge(code, text = words(code)) {
  const tone = Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(code));
  return h(`span.badge.${tone ?? "plain"}`, text);
}

export const actions = (...buttons) => h("div.actions", buttons);

export function heading(title, about, ...buttons) {
  return h("div.split", h("div.heading", h("h1", title), h("p", about)), actions(buttons));
}

/** `title` is its text, or its text and then buttons. */
export function section(title, ...content) {
  const [text, ...buttons] = [title].flat();
  return h("section", { "data-key": text }, h("div.top", h("h2", text), actions(buttons)), content);
}

export const empty = (title, ...advice) => h("div.card.empty", h("strong", title), advice);

export const caution = (...text) => h("p.caution", text);

export const linkTo = (path, text, query) => h("a", { href: address(path, query) }, text);

export function notFound({ path }) {
  const back = linkTo(path, `See all ${path}`);
  return heading("Not found", ["This organization has nothing with that id. ", back, "."]);
}

export const block = (text, tag = "pre") => h(tag, { tabindex: 0 }, text);

export function jsonDetails(summary, value) {
  return h("details", h("summary", summary), block(JSON.stringify(value, null, 2)));
}

/** Text in which backticks mark code. */
export const prose = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

/** The items that are there, with `separator` between them. */
export function joined(items, separator = " · ") {
  return items.filter(Boolean).map((item, index) => [index > 0 && separator, item]);
}

/**
 * Names and values. One with no value is left out, and one whose name ends in `.wide` has a row.
 */
export function facts(pairs) {
  const fact = ([label, value]) => {
    const [name, ...classes] = label.split(".");
    return h(["div", ...classes].join("."), h("dt", name), h("dd", value));
  };
  const known = Object.entries(pairs).filter(([, value]) => value);
  return known.length > 0 && h("dl.facts", known.map(fact));
}
