// Envelopes, tasks and delegations: the lists, and the page of one.

import { find, get } from "../api.js";
import { allowed, moment, words } from "../format.js";
import { money } from "../money.js";
import { session } from "../session.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { pager } from "../ui/lists.js";
import { meter } from "../ui/meter.js";
import {
  badge,
  caution,
  empty,
  facts,
  heading,
  joined,
  linkTo,
  notFound,
  section,
} from "../ui/widgets.js";
import { changeDialog, KINDS, newBudgetDialog, revocationDialog } from "./budget-dialogs.js";
import { boundTo, liveAgents, uselessness } from "./budget-users.js";

const CARDS_PER_PAGE = 12;

export async function budgets(place) {
  if (place.query.id) return one(place);
  const agents = await liveAgents();
  const zone = session.organization.time_zone;
  return [
    heading(
      "Budgets",
      `They apply on top of each agent's policy. Days, weeks and months begin in ${zone}.`,
    ),
    await Promise.all(Object.values(KINDS).map((kind) => list(place, kind, agents))),
  ];
}

async function list(place, kind, agents) {
  const cursor = `${kind.noun}s`;
  const page = await get(kind.path, { limit: CARDS_PER_PAGE, after: place.query[cursor] });
  const cards = page.data.map((budget) => card(budget, budget[kind.member], agents));
  return section(
    [words(cursor), dialogButton(`New ${kind.noun}`, () => newBudgetDialog(kind))],
    cards.length > 0 ? h("div.grid", cards) : empty(`No ${cursor} yet`, h("p", kind.about)),
    pager(place, page, kind.member, { cursor }),
  );
}

function budgetMeter(budget) {
  const why =
    budget.status === "active"
      ? "a budget or an agent above it has less"
      : `it is ${budget.status === "scheduled" ? "not open yet" : budget.status}`;
  return meter(budget, budget.currency, budget.available_minor, why);
}

function warning(budget, agents) {
  const text = budget.status === "active" && uselessness(budget, agents);
  return text && caution(text);
}

function card(budget, id, agents) {
  const notes = [
    budget.agent_id && ["For ", link(budget.agent_id)],
    budget.parent_id && ["Inside ", link(budget.parent_id)],
    budget.expires_at && `Until ${moment(budget.expires_at)}`,
  ];
  return h(
    "article.card.stack",
    { "data-key": id },
    h("div.top", h("h3", link(id, budget.name)), badge(budget.status)),
    budgetMeter(budget),
    notes.some(Boolean) && h("p.meta", joined(notes)),
    warning(budget, agents),
  );
}

async function one(place) {
  const kind = Object.values(KINDS).find(({ prefix }) => place.query.id.startsWith(`${prefix}_`));
  const budget = kind && (await find(kind.path, place.query.id));
  if (!budget) return notFound(place);
  const { [kind.member]: id, currency, agent_ids: users, max_amount_minor: most } = budget;
  const about = [
    badge(budget.status),
    words(kind.noun),
    kind !== KINDS.delegation && linkTo("authorizations", "Its purchases", { [kind.member]: id }),
    linkTo("events", "Its events", { subject: id }),
  ];
  const agents = await liveAgents();
  const bound = boundTo(id, agents).map((agent) => agent.agent_id);
  const links = (ids) =>
    ids?.length > 0 &&
    joined(
      ids.map((user) => link(user)),
      ", ",
    );
  const bounds = facts({
    "A request joins it by.wide": h("code", `"${kind.member}": "${id}"`),
    For: budget.agent_id && link(budget.agent_id),
    "Counts every purchase of":
      kind === KINDS.envelope &&
      (links(bound) || "No agent. It limits only the purchases that name it."),
    "Agents that may name it": kind === KINDS.envelope && (links(users) || allowed(users)),
    Inside: budget.parent_id && link(budget.parent_id),
    "Most for a purchase": most == null ? "No bound" : money(most, currency),
    "Allowed merchants": allowed(budget.merchants),
    Warning: budget.warn_at_percent && `At ${budget.warn_at_percent}%`,
    Starts: budget.starts_at && moment(budget.starts_at),
    Ends: budget.expires_at ? moment(budget.expires_at) : "Never",
    Made: [moment(budget.created_at), ", by ", budget.made_by ? link(budget.made_by) : "the owner"],
    Revoked: budget.revoked_at && moment(budget.revoked_at),
  });
  return [
    heading(budget.name, joined(about), budget.status !== "revoked" && controls(kind, budget)),
    warning(budget, agents),
    h("div.card", budgetMeter(budget)),
    h("div.card", bounds),
  ];
}

function controls(kind, budget) {
  const inside = (inner, member) =>
    dialogButton(`New ${inner.noun} inside`, () =>
      newBudgetDialog(inner, { [member]: budget[kind.member], currency: budget.currency }),
    );
  return [
    kind === KINDS.envelope && inside(KINDS.task, "envelope_id"),
    inside(KINDS.delegation, "parent_id"),
    dialogButton("Revoke", () => revocationDialog(kind, budget), { look: "danger" }),
    dialogButton("Edit", () => changeDialog(kind, budget[kind.member]), { look: "primary" }),
  ];
}
