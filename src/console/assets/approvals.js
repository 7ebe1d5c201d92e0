// What waits for the owner, and the owner's three rulings.

import { find, get, post } from "./api.js";
import { h } from "./dom.js";
import { moment, money, toMinor } from "./format.js";
import { dialogButton, field, input } from "./forms.js";
import { curl, empty, heading, PAGE_LENGTH, pager, section, subjectLink } from "./widgets.js";

/** The terms whose value is not text. */
const STRUCTURED =
  /^(task|recurring|disclosures|subactions|attributes|fulfillment|ttl_seconds|task\.merchants|recurring\.max_occurrences)$/;

export async function approvals(place) {
  const waiting = (status, after) =>
    get("/api/v1/authorizations", { status, after, limit: PAGE_LENGTH });
  const [pending, questions] = await Promise.all([
    waiting("pending_approval", place.query.after),
    waiting("needs_information", place.query.questions),
  ]);
  const names = await agentNames([...pending.data, ...questions.data]);
  const list = (title, page, cursor) =>
    (page.data.length > 0 || place.query[cursor]) &&
    section(
      title,
      h(
        "div.stack",
        page.data.map((item) => card(item, names[item.agent_id])),
      ),
      pager(place, page, "authorization_id", cursor),
    );
  const lists = [list("To approve", pending, "after"), list("To answer", questions, "questions")];
  const body = { mode: "binding", amount_minor: 89900, merchant: "Amazon", purpose: "A laptop" };
  return [
    heading("Approvals", "What waits here holds no money, and lapses after 24 hours."),
    lists.some(Boolean)
      ? lists
      : empty(
          "Nothing waits for you",
          h("p", "A purchase comes here when its policy asks for your approval or for a term."),
          place.organization.sandbox &&
            curl("POST", "/api/v1/authorize", { role: "agent", key: "laptop-1001", body }),
        ),
  ];
}

const knownNames = {};

/** By id. An agent's name never changes. */
export async function agentNames(items) {
  const unknown = new Set(items.map((item) => item.agent_id).filter((id) => !knownNames[id]));
  const learn = async (id) => {
    knownNames[id] = (await find("/api/v1/agents", id))?.name ?? id;
  };
  await Promise.all([...unknown].map(learn));
  return knownNames;
}

export function purchase({ amount_minor, currency, merchant }) {
  const amount = amount_minor ? money(amount_minor, currency) : "A purchase";
  return merchant ? `${amount} at ${merchant}` : amount;
}

export function reasons({ reasons, missing }) {
  const lacks = missing.length > 0 && h("li", "It lacks ", h("code", missing.join(", ")), ".");
  return h(
    "ul.reasons",
    reasons.map((reason) => h("li", reason.message)),
    lacks,
  );
}

function card(item, agent) {
  return h(
    "article.card.split",
    { "data-key": item.authorization_id },
    h(
      "div",
      h("h3", purchase(item)),
      item.purpose && h("p", item.purpose),
      reasons(item),
      h("p.meta", `${agent} · ${moment(item.created_at)} · `, subjectLink(item.authorization_id)),
    ),
    h("div.actions", rulings(item)),
  );
}

/** Each is confirmed in a dialog that names the purchase, since the list moves as others arrive. */
export function rulings(item) {
  const path = `/api/v1/authorizations/${item.authorization_id}`;
  const approve = () => ({
    title: `Approve ${purchase(item)}?`,
    content: [reasons(item), h("p", "It is checked against every budget again, as of now.")],
    async submit() {
      const ruled = await post(`${path}/approve`);
      if (ruled.status === "active") return `Approved ${purchase(item)}.`;
      return `It was denied instead. ${ruled.reasons.map((r) => r.message).join(" ")}`;
    },
  });
  const reject = () => ({
    title: `Reject ${purchase(item)}?`,
    content: field("Reason", input("reason"), "Optional. The agent sees it."),
    async submit({ reason }) {
      await post(`${path}/reject`, reason ? { reason } : {});
      return `Rejected ${purchase(item)}.`;
    },
  });
  const answer = () => ({
    title: "Supply what is missing",
    content: item.missing.map((term) =>
      field(term, input(term, { required: true }), hint(term, item.currency)),
    ),
    async submit(typed) {
      await post(`${path}/answer`, { terms: nested(typed, item.currency) });
      return "Answered. The agent can now ask again under a new key.";
    },
  });
  if (item.status === "needs_information") return dialogButton("Answer", answer, "button.primary");
  return (
    item.status === "pending_approval" && [
      dialogButton("Reject", reject, "button.danger"),
      dialogButton("Approve", approve, "button.primary"),
    ]
  );
}

const isAmount = (term) => /^(amount_minor|task\.max_amount_minor)$/.test(term);

function hint(term, currency) {
  if (isAmount(term)) return `In whole ${currency} and their decimals, not in minor units.`;
  return STRUCTURED.test(term) && "As JSON.";
}

/** From dotted paths and typed text to the shape of a request. */
function nested(typed, currency) {
  const terms = Object.create(null);
  for (const [term, text] of Object.entries(typed)) {
    const steps = term.split(".");
    let parent = terms;
    for (const step of steps.slice(0, -1)) parent = parent[step] ??= Object.create(null);
    const read = STRUCTURED.test(term) ? JSON.parse : String;
    parent[steps.at(-1)] = isAmount(term) ? toMinor(text, currency) : read(text);
  }
  return terms;
}
