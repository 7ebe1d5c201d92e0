// A dialog's fields together: their values, which of them were changed, and refusals in their
// words.

import { moment } from "../format.js";
import { h } from "./dom.js";

const API_NAME = /\b[a-z]+(_[a-z]+)+\b/g;
const TIMESTAMP = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/g;
const AFTER_A_CONFLICT =
  "What you typed is kept, and the other fields now show the new version. " +
  "Check them, and save again.";

const isSame = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export class Form {
  #fields;
  #currency;
  /** By name, what each field held before it was edited. */
  #baseline = new Map();

  /**
   * `parts` are fields, and texts that head the fields after them. Amounts are in the currency that
   * the field `currency` holds, or else in `values.currency`.
   */
  constructor(parts, values = {}) {
    const given = parts.flat().filter(Boolean);
    this.#fields = given.filter((part) => part.node);
    this.#currency = values.currency;
    const nodes = given.map((part) => part.node ?? h("h3", part));
    const tag = this.#fields.length > 5 ? "div.fields.many" : "div.fields";
    this.node = nodes.length > 0 && h(tag, { oninput: () => this.#arrange() }, nodes);
    for (const field of this.#fields) this.#fill(field, values);
    this.#arrange();
  }

  /** Of the fields that are shown. It throws at the first that cannot be read. */
  values() {
    for (const field of this.#fields) field.control.ariaInvalid = null;
    const shown = this.#fields.filter((field) => !field.node.hidden);
    return Object.fromEntries(shown.map((field) => [field.name, this.#checked(field)]));
  }

  /** The values that were edited. */
  changes() {
    const isEdited = ([name, value]) => !isSame(value, this.#baseline.get(name));
    return Object.fromEntries(Object.entries(this.values()).filter(isEdited));
  }

  /** A sentence for each edit that deserves a second look. */
  doubts() {
    return Object.entries(this.changes()).map(([name, value]) => {
      const { label, doubt } = this.#fields.find((field) => field.name === name);
      const sentence = doubt?.(value, this.#baseline.get(name));
      return sentence && `${label}: ${sentence}`;
    });
  }

  /**
   * The error to show when `what` has gone from the values `seen` to `newer` while it was edited.
   * The fields that were not edited take the newer values.
   */
  conflict(what, seen, newer) {
    const differing = this.#fields.filter(({ name }) => !isSame(seen[name], newer[name]));
    const where = differing.length > 0 ? `: ${differing.map(({ label }) => label).join(", ")}` : "";
    this.#adopt(newer);
    const message = `Nothing was saved, since ${what} changed meanwhile${where}.`;
    return Object.assign(new Error(message), { advice: AFTER_A_CONFLICT });
  }

  #adopt(values) {
    const edited = this.changes();
    for (const field of this.#fields) {
      if (Object.hasOwn(edited, field.name)) this.#baseline.set(field.name, values[field.name]);
      else this.#fill(field, values);
    }
    this.#arrange();
  }

  /** A refusal's message, with labels in place of the API's names. Its field gets the focus. */
  explain({ message, details }) {
    const path = details?.field ?? "";
    const member = `${path.replace(/^(policy|terms)\./, "").replaceAll("[", ".")}.`;
    const field = this.#fields.find(({ name }) => member.startsWith(`${name}.`));
    if (field) {
      field.control.ariaInvalid = true;
      field.control.focus();
    }
    if (!field || !message.startsWith(`${path} `)) return this.#reworded(message);
    return field.label + this.#reworded(message.slice(path.length));
  }

  #reworded(text) {
    const labelOf = (word) => this.#fields.find(({ name }) => name === word)?.label ?? word;
    return text.replace(API_NAME, labelOf).replace(TIMESTAMP, moment);
  }

  #fill(field, values) {
    field.write(Object.hasOwn(values, field.name) ? values[field.name] : null, this.#currencyNow());
    this.#baseline.set(field.name, field.read(this.#currencyNow()));
  }

  #checked(field) {
    try {
      if (!field.control.validity.valid) throw new Error(field.control.validationMessage);
      const value = field.read(this.#currencyNow());
      if (value === null && field.control.required) throw new Error("It must not be only spaces.");
      return value;
    } catch ({ message }) {
      const problem = new Error(`${field.label}: ${message}`);
      throw Object.assign(problem, { details: { field: field.name } });
    }
  }

  #typed = (name) => this.#fields.find((field) => field.name === name)?.control.value;

  #currencyNow = () => this.#typed("currency")?.trim().toUpperCase() ?? this.#currency;

  #arrange() {
    for (const { node, when } of this.#fields) node.hidden = when ? !when(this.#typed) : false;
    for (const unit of this.#fields.flatMap(({ node }) => [...node.querySelectorAll(".unit")])) {
      unit.textContent = this.#currencyNow();
    }
  }
}
