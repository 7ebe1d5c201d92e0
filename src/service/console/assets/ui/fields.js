// The kinds of field. A field has the API's `name` and a `label`, and can `read` and `write` a
// value in the API's form. An empty field is `null`. A field may `doubt` an edited value that is
// likely to be a slip.
//
// Each kind takes a `hint`, a `when(typed)` that shows the field only for some values of the
// others, and attributes for its control, such as `required`.

import { LOCAL_ZONE, SEPARATOR } from "../format.js";
import { toMinor, toTyped } from "../money.js";
import { h } from "./dom.js";

let made = 0;

/** `kind` has the control's `tag`, how a value is `shown` in it, and how its text is `parsed`. */
function field(name, label, { hint, when, ...attributes } = {}, kind = {}) {
  const { tag = "input", shown = String, parsed = String, unit } = kind;
  const id = `field-${++made}`;
  const described = { id, autocomplete: "off", "aria-describedby": hint && `${id}-hint` };
  const control = h(tag, { ...described, ...attributes });
  const node = h(
    "div.field",
    h("label", { for: id }, label),
    unit ? h("div.with-unit", control, h("span.unit")) : control,
    hint && h("small", { id: `${id}-hint` }, hint),
  );
  const read = (currency) => (control.value.trim() ? parsed(control.value.trim(), currency) : null);
  const write = (value, currency) => {
    control.value = value == null ? "" : shown(value, currency);
  };
  return { name, label, when, node, control, read, write };
}

export const text = (name, label, options) => field(name, label, options);

export const number = (name, label, options) =>
  field(name, label, { type: "number", ...options }, { parsed: Number });

export const percent = (name, label, options) =>
  number(name, label, { min: 1, max: 100, placeholder: "No warning", ...options });

export function currency(options) {
  const attributes = { required: true, maxlength: 3, ...options };
  return field("currency", "Currency", attributes, { parsed: (code) => code.toUpperCase() });
}

/** Typed in major units, such as 19.99, and read in minor ones. */
export function amount(name, label, { positive, ...options } = {}) {
  const parsed = (typed, currency) => {
    const minor = toMinor(typed, currency);
    if (positive && minor === 0) throw new Error("It must be more than 0.");
    return minor;
  };
  const kind = { shown: toTyped, parsed, unit: true };
  return field(name, label, { inputmode: "decimal", ...options }, kind);
}

export function time(name, label, { hint = "", ...options } = {}) {
  const shown = (value) => {
    const moment = new Date(value);
    return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  };
  const attributes = { type: "datetime-local", max: "9999-12-31T00:00", ...options };
  const kind = { shown, parsed: (typed) => new Date(typed).toISOString() };
  return field(name, label, { ...attributes, hint: `${hint} In ${LOCAL_ZONE}.`.trim() }, kind);
}

export function json(name, label, options) {
  const parsed = (typed) => {
    try {
      return JSON.parse(typed);
    } catch {
      throw new Error("It must be JSON.");
    }
  };
  return field(name, label, options, { tag: "textarea", shown: JSON.stringify, parsed });
}

/** A list with one entry on each line. */
export function lines(name, label, options) {
  const base = field(name, label, { rows: 3, ...options }, { tag: "textarea" });
  return {
    ...base,
    read: () => base.read()?.split(/\s*\n\s*/) ?? [],
    write: (entries) => base.write(entries?.join("\n")),
    doubt(entries, before) {
      const joined = entries.find((entry) => SEPARATOR.test(entry) && !before?.includes(entry));
      return joined && `“${joined}” is one entry. If you mean several, put each on its own line.`;
    },
  };
}

/** `options` maps each value to its text. A value that is not among them is added, and not lost. */
export function choice(name, label, options, more) {
  const base = field(name, label, more, { tag: "select" });
  const add = ([value, text]) => base.control.append(h("option", { value }, text));
  Object.entries(options).forEach(add);
  const write = (value) => {
    if (value != null && !Object.hasOwn(options, value)) add([value, value]);
    base.write(value ?? Object.keys(options)[0]);
  };
  return { ...base, write };
}

/** A list of some of `options`, as in [choice]. */
export function checkboxes(name, label, options, { hint, when } = {}) {
  const boxes = h("div.boxes");
  const node = h("fieldset.field", h("legend", label), boxes, hint && h("small", hint));
  const write = (chosen) => {
    const box = (value) =>
      h("input", { type: "checkbox", value, checked: chosen?.includes(value) });
    const values = [...new Set([...Object.keys(options), ...(chosen ?? [])])];
    boxes.replaceChildren(
      ...values.map((value) => h("label", box(value), options[value] ?? value)),
    );
  };
  const read = () => [...boxes.querySelectorAll(":checked")].map((box) => box.value);
  return { name, label, when, node, control: node, read, write };
}

/** Wraps a list for which `null` allows everything, and an empty one allows nothing. */
export function restriction(label, list, any = "Any") {
  const mode = choice(list.name, label, { any, only: "Only those listed" });
  const arrange = () => {
    list.node.hidden = mode.read() === "any";
  };
  return {
    ...mode,
    node: h("div.field", { oninput: arrange }, mode.node, list.node),
    read: () => (mode.read() === "any" ? null : list.read()),
    doubt: (entries, before) => entries && list.doubt?.(entries, before),
    write(entries) {
      mode.write(entries ? "only" : "any");
      list.write(entries);
      arrange();
    },
  };
}

/** Without the empty values, for which the server then takes its defaults. */
export function filled(values) {
  const isFilled = ([, value]) => value !== null && value.length !== 0;
  return Object.fromEntries(Object.entries(values).filter(isFilled));
}
