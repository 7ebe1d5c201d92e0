// Every budget as a bar of spent, reserved and remaining money, and the signals.

import { get } from "./api.js";
import { agentNames } from "./approvals.js";
import { h } from "./dom.js";
import { count, moment, money, words } from "./format.js";
import { dialogButton } from "./forms.js";
import { policyDialog } from "./policy.js";
import { badge, curl, empty, heading, pager, section, subjectLink, table } from "./widgets.js";

const limit = 12;
const PERIODS = { day: "today", week: "this week", month: "this month", total: "in all" };
const GRANTS = {
  envelopes: "envelope_id",
  tasks: "task_id",
  delegations: "delegated_authority_id",
};

export async function budgets(place) {
  const list = (name) => get(`/api/v1/${name}`, { limit, after: place.query[name] });
  const [agents, signals, ...grants] = await Promise.all(
    ["agents", "signals", ...Object.keys(GRANTS)].map(list),
  );
  const usage = await Promise.all(
    agents.data.map(({ agent_id }) => get("/api/v1/usage", { agent_id })),
  );
  const delegations = grants.at(-1).data;
  const names = await agentNames([...signals.data, ...delegations]);
  const cards = (name, page, idMember, card) =>
    page.data.length > 0 &&
    section(words(name), h("div.grid", page.data.map(card)), pager(place, page, idMember, name));
  const shared = Object.entries(GRANTS).map(([name, idMember], index) =>
    cards(name, grants[index], idMember, (grant) => grantCard(grant, grant[idMember], names)),
  );
  return [
    heading("Budgets", `Days, weeks and months begin in ${place.organization.time_zone}.`),
    cards("agents", agents, "agent_id", (agent, index) => agentCard(agent, usage[index])),
    shared.some(Boolean) ? shared : section("Envelopes, tasks and delegations", noGrants()),
    section(
      "Signals",
      signals.data.length > 0
        ? signalTable(signals.data, names)
        : empty("No signals", h("p", "A split amount or a reworded denial would be listed here.")),
      pager(place, signals, "signal_id", "signals"),
    ),
  ];
}

function bar({ period, amount_minor, spent_minor, reserved_minor, remaining_minor }, currency) {
  const parts = { spent: spent_minor, reserved: reserved_minor, remaining: remaining_minor };
  const whole = Math.max(amount_minor, spent_minor + reserved_minor, 1);
  const fill = (part) => h(`i.${part}`, { style: `width: ${(100 * parts[part]) / whole}%` });
  const figure = ([part, minor]) =>
    h("div", h("dt", h(`i.${part}`), words(part)), h("dd", money(minor, currency)));
  return h(
    "div.budget",
    h("p", h("strong", money(amount_minor, currency)), ` ${PERIODS[period]}`),
    h("div.bar", fill("spent"), fill("reserved")),
    h("dl", Object.entries(parts).map(figure)),
  );
}

function agentCard(agent, usage) {
  const { currency, max_amount_minor: most, approval_above_minor: threshold } = agent.policy;
  const [spent, reserved] = [usage.spent_minor, usage.reserved_minor].map((m) =>
    money(m, currency),
  );
  const rules = [
    most != null && `At most ${money(most, currency)} a purchase`,
    threshold != null && `Approval above ${money(threshold, currency)}`,
    `Policy version ${agent.policy_version}`,
  ];
  const edit = dialogButton("Edit policy", () => policyDialog(agent));
  return h(
    "article.card",
    { "data-key": agent.agent_id },
    h("div.top", h("h3", agent.name), agent.revoked_at ? badge("revoked") : edit),
    usage.limits.map((limit) => bar(limit, currency)),
    usage.limits.length === 0 && h("p", `No limit. ${spent} spent and ${reserved} reserved.`),
    h("p.meta", rules.filter(Boolean).join(" · ")),
    h("p.meta.id", agent.agent_id),
  );
}

function grantCard(grant, id, names) {
  const notes = [
    grant.agent_id && `For ${names[grant.agent_id]}`,
    grant.parent_id && `Inside ${grant.parent_id}`,
    grant.expires_at && `Until ${moment(grant.expires_at)}`,
  ];
  return h(
    "article.card",
    { "data-key": id },
    h("div.top", h("h3", grant.name), badge(grant.status)),
    bar(grant, grant.currency),
    h("p.meta", notes.filter(Boolean).join(" · ")),
    h("p.meta.id", id),
  );
}

function noGrants() {
  const body = { name: "Office", amount_minor: 200000, period: "month" };
  return empty(
    "No shared budgets yet",
    h("p", "An envelope is a budget that agents share. A request joins it by its envelope_id."),
    curl("POST", "/api/v1/envelopes", { role: "owner", body }),
  );
}

function signalTable(signals, names) {
  const members = ({ authorization_ids: ids }) =>
    h(
      "details",
      h("summary", count(ids.length, "request")),
      ids.map((id) => h("div", subjectLink(id))),
    );
  return table(signals, (signal) => signal.signal_id, {
    Signal: (signal) => badge("warning", words(signal.kind)),
    Merchant: (signal) => signal.merchant,
    "Agent.wide": (signal) => names[signal.agent_id],
    Requests: members,
    "Raised.wide": (signal) => moment(signal.created_at),
  });
}
