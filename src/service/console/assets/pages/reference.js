// The API reference, drawn from the OpenAPI document.

import { getDescription } from "../api.js";
import { curl } from "../ui/curl.js";
import { h } from "../ui/dom.js";
import { filters, table, textFilter } from "../ui/lists.js";
import { badge, empty, heading, prose, section } from "../ui/widgets.js";

/** The words that people search for, beside those of a route's summary. */
const VERBS = {
  get: "read show",
  post: "create add new",
  put: "update edit",
  patch: "update edit",
  delete: "remove",
};

const CONVENTIONS =
  "An amount such as `amount_minor` is a whole number of the currency's minor units, so 1999 is " +
  "19.99 in USD. Before you run a command, put a real id in the place of `{id}`.";

let api;

export async function reference(place) {
  api = await getDescription();
  const wanted = (place.query.q ?? "").toLowerCase().split(/\s+/);
  const groups = {};
  for (const [path, methods] of Object.entries(api.paths)) {
    for (const [verb, about] of Object.entries(methods)) {
      const text = `${verb} ${VERBS[verb]} ${path} ${about.summary}`.toLowerCase();
      if (!wanted.every((word) => text.includes(word))) continue;
      groups[about.tags[0]] ??= [];
      groups[about.tags[0]].push(operation(verb.toUpperCase(), path, about));
    }
  }
  const tags = Object.keys(groups).sort((a, b) => (a === "Operating") - (b === "Operating"));
  return [
    heading("API reference", [
      "Drawn from ",
      h("a", { href: "/openapi.json" }, "/openapi.json"),
      ". ",
      prose(CONVENTIONS),
    ]),
    filters(place, textFilter(place, "q", "Path or name")),
    tags.map((tag) => section(tag, h("div.card.flush", groups[tag]))),
    tags.length === 0 && empty("Nothing matches", h("p", "Try part of a path, such as outcome.")),
  ];
}

function operation(method, path, about) {
  const { parameters, responses, "x-roles": roles, "x-fixed-by": fixed } = about;
  const body = about.requestBody?.content["application/json"];
  const key = parameters.find((parameter) => parameter.name === "Idempotency-Key")?.example;
  const answers = Object.entries(responses).map(([status, given]) => [status, resolve(given)]);
  const [status, success] = answers[0];
  const refusal = ([status, { description }]) => h("li", h("strong", status), ` ${description}`);
  const asRow = (parameter) => ({
    ...parameter,
    type: `${typeOf(parameter.schema)}, in the ${parameter.in}`,
  });
  return h(
    "details.row.operation",
    { "data-key": `${method} ${path}` },
    h(
      "summary",
      badge(method === "GET" ? "replay" : "fresh", method),
      h("code", path),
      h("span.meta", about.summary),
    ),
    h(
      "p",
      roles.length > 0 ? `Takes the ${roles.join(" or ")} key. ` : "Takes no key. ",
      prose(about.description),
    ),
    fixed && h("p", badge("warning", `Fixed by the ${fixed.page} page`), " ", prose(fixed.what)),
    curl(method, path, { role: roles[0], key, body: body?.example }),
    rows("Parameters", parameters.map(asRow)),
    rows("Body", members(body?.schema)),
    rows(`Answer (${status})`, members(success.content["application/json"]?.schema)),
    h("ul.refusals", answers.filter(([status]) => status >= 400).map(refusal)),
  );
}

function rows(title, items) {
  return (
    items.length > 0 &&
    table(items, (item) => item.name, {
      [title]: (item) => [h("code", item.name), item.required && h("span.meta", " required")],
      Type: (item) => item.type,
      About: (item) => prose(item.description),
    })
  );
}

function resolve(node) {
  return (
    node.$ref
      ?.split("/")
      .slice(1)
      .reduce((parent, step) => parent[step], api) ?? node
  );
}

function members(given = {}) {
  const { allOf = [], properties = {}, required = [] } = resolve(given);
  const member = ([name, schema]) => ({
    name,
    type: typeOf(schema),
    required: required.includes(name),
    description: descriptionOf(schema),
  });
  return [...allOf.flatMap(members), ...Object.entries(properties).map(member)];
}

/** A field's own text, or else that of its type. */
function descriptionOf(schema) {
  const own = [schema, ...(schema.oneOf ?? [])];
  return [...own, ...own.map(resolve)].find((one) => one.description)?.description;
}

function typeOf(given) {
  const schema = resolve(given);
  if (schema.oneOf) return schema.oneOf.map(typeOf).filter(Boolean).join(" or ");
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  const names = members(schema).map((member) => member.name);
  if (names.length > 0) return `{ ${names.join(", ")} }`;
  return [schema.type ?? "any"]
    .flat()
    .filter((type) => type !== "null")
    .join(" or ");
}
