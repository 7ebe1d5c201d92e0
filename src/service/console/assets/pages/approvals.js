// The inbox: requests for approval, and questions.

import { getPage } from "../api.js";
import { moment } from "../format.js";
import { session } from "../session.js";
import { curl } from "../ui/curl.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { pager } from "../ui/lists.js";
import { actions, empty, heading, joined, section } from "../ui/widgets.js";
import { approvalsSoFar, denialAhead, rulings } from "./rulings.js";
import { purchase, reasonList, termFacts } from "./terms.js";

export async function approvals(place) {
  const list = async (title, status, cursor) => {
    const page = await getPage("/api/v1/authorizations", { status, after: place.query[cursor] });
    const links = pager(place, page, "authorization_id", { cursor });
    const hasContent = page.data.length > 0 || links.some(Boolean);
    return hasContent && section(title, h("div.stack", page.data.map(card)), links);
  };
  const lists = await Promise.all([
    list("To approve", "pending_approval", "after"),
    list("To answer", "needs_information", "questions"),
  ]);
  return [
    heading("Approvals", "Purchases that wait for a person. They hold no money while they wait."),
    lists.some(Boolean) ? lists : nothing(),
  ];
}

function nothing() {
  const body = { mode: "binding", amount_minor: 89900, merchant: "Amazon", purpose: "A laptop" };
  return empty(
    "Nothing waits for you",
    h(
      "p",
      "A purchase comes here when its agent's policy asks for approval, or for a missing term.",
    ),
    session.organization.sandbox &&
      curl("POST", "/api/v1/authorize", { role: "agent", key: "laptop-1001", body }),
  );
}

function card(item) {
  const { authorization_id: id, agent_id, created_at, expires_at } = item;
  const notes = [
    link(agent_id),
    `Asked ${moment(created_at)}`,
    `Lapses ${moment(expires_at)}`,
    link(id),
  ];
  const progress = approvalsSoFar(item);
  return h(
    "article.card.stack",
    { "data-key": id },
    h(
      "div.split",
      h("div", h("h3", purchase(item)), h("p.meta", joined(notes))),
      actions(rulings(item)),
    ),
    termFacts(item),
    reasonList(item),
    progress && h("p", progress),
    denialAhead(item),
  );
}
