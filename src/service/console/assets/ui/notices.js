// What became of an action. A success fades, and a failure stays until it is dismissed.
// Nothing is shown once its user has signed out.

import { apiKey } from "../session.js";
import { h, update } from "./dom.js";

const NOTICE_MS = 8000;
const MOST_FAILURES = 5;

const [notice, failures] = ["notice", "failures"].map((id) => document.getElementById(id));
let timer;

/** Has the page read again at once. */
export const announceChange = () => dispatchEvent(new Event("changed"));

export function clearNotices() {
  for (const place of [notice, failures]) place.replaceChildren();
}

export function notify(text) {
  if (!apiKey.get()) return;
  update(notice, text);
  clearTimeout(timer);
  timer = setTimeout(() => update(notice, []), NOTICE_MS);
}

export function reportFailure(what, message) {
  if (!apiKey.get()) return;
  const dismiss = h("button", { type: "button", onclick: () => failure.remove() }, "Dismiss");
  const failure = h("div.failure", h("p", h("strong", what), h("br"), message), dismiss);
  failures.append(failure);
  if (failures.children.length > MOST_FAILURES) failures.firstChild.remove();
}

/** What the server warns of, such as a currency that may be a typo. */
export const warningsOf = ({ warnings = [] }) =>
  warnings.map(({ message }) => ` ${message}`).join("");
