// Agents: the list, and the page of one with its policy and that policy's history.

import { find, get, getPage, send } from "../api.js";
import { moment } from "../format.js";
import { money } from "../money.js";
import { action, dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { pager } from "../ui/lists.js";
import { meter } from "../ui/meter.js";
import { badge, caution, heading, joined, linkTo, notFound, section } from "../ui/widgets.js";
import { keyDialog } from "./keys.js";
import { newAgentDialog, policyDialog, policyFacts } from "./policy.js";

const ALL = "/api/v1/agents";
/** Each card costs a request. */
const CARDS_PER_PAGE = 12;

/** With the `envelope` that its policy names. */
async function usageOf({ agent_id, policy }) {
  const [usage, envelope] = await Promise.all([
    get("/api/v1/usage", { agent_id }),
    policy.envelope_id && find("/api/v1/envelopes", policy.envelope_id).catch(() => null),
  ]);
  return { ...usage, envelope };
}

/** Why its envelope denies all that it asks for, if it does. */
function blockage({ envelope, currency }) {
  if (!envelope) return null;
  if (envelope.status === "scheduled") return "is not open yet";
  if (envelope.status !== "active") return `is ${envelope.status}`;
  return envelope.currency !== currency && `is in ${envelope.currency}, not ${currency}`;
}

function statusOf({ revoked_at, paused_at }, usage) {
  if (revoked_at) return "revoked";
  return paused_at ? "paused" : blockage(usage) ? "blocked" : "active";
}

export async function agents(place) {
  if (place.query.id) return one(place);
  const page = await get(ALL, { after: place.query.after, limit: CARDS_PER_PAGE });
  return [
    heading(
      "Agents",
      "An agent is a program that asks to spend. Its policy says what it may buy.",
      dialogButton("New agent", newAgentDialog, { look: "primary" }),
    ),
    h("div.grid", await Promise.all(page.data.map(card))),
    pager(place, page, "agent_id"),
  ];
}

async function card(agent) {
  const { currency, max_amount_minor: most, approval_above_minor: threshold } = agent.policy;
  const usage = await usageOf(agent);
  const rules = [
    most != null && `At most ${money(most, currency)} a purchase`,
    threshold != null && `Approval above ${money(threshold, currency)}`,
  ];
  return h(
    "article.card.stack",
    { "data-key": agent.agent_id },
    h("div.top", h("h2", link(agent.agent_id)), badge(statusOf(agent, usage))),
    meters(agent, usage),
    h("p.meta", joined(rules)),
  );
}

function meters(agent, usage) {
  const { currency, limits, available_minor: available, envelope_id } = usage;
  const status = statusOf(agent, usage);
  const why =
    status === "active" ? "another limit or an envelope has less" : `the agent is ${status}`;
  const used = ({ spent_minor, reserved_minor, currency }) =>
    `${money(spent_minor, currency)} spent and ${money(reserved_minor, currency)} reserved`;
  const left = available != null && ` ${money(available, currency)} is available.`;
  return [
    status === "blocked" &&
      caution(`All its purchases are denied, since its envelope ${blockage(usage)}.`),
    limits.map((limit) => meter(limit, currency, available, why)),
    limits.length === 0 && h("p", `It has no limit of its own, and has ${used(usage)}.`, left),
    envelope_id && h("p", "All that it buys also counts in ", link(envelope_id), "."),
    usage.other_currencies?.map((other) => h("p.meta", `Under an earlier policy: ${used(other)}.`)),
  ];
}

async function one(place) {
  const agent = await find(ALL, place.query.id);
  if (!agent) return notFound(place);
  const { agent_id: id, name, policy_version: version } = agent;
  const [usage, versions] = await Promise.all([
    usageOf(agent),
    getPage(`${ALL}/${id}/policies`, { after: place.query.after }),
  ]);
  const isLive = !agent.revoked_at;
  const about = [
    badge(statusOf(agent, usage)),
    h("span.id", id),
    linkTo("authorizations", "Its purchases", { agent_id: id }),
    linkTo("events", "Its events", { subject: id }),
  ];
  const past = ({ policy_version, policy, created_at }) =>
    h(
      "details.row",
      { "data-key": policy_version },
      h("summary", `Version ${policy_version}, from ${moment(created_at)}`),
      policyFacts(policy),
    );
  return [
    heading(name, joined(about), isLive && controls(agent)),
    h("div.card.stack", meters(agent, usage)),
    section(
      [
        "Policy",
        isLive && dialogButton("Edit policy", () => policyDialog(id), { look: "primary" }),
      ],
      h("div.card", policyFacts(agent.policy)),
    ),
    version > 1 &&
      section(
        "Versions of the policy",
        h("div.card.flush", versions.data.map(past)),
        pager(place, versions, "policy_version"),
      ),
  ];
}

function controls({ agent_id, name, paused_at }) {
  const path = `${ALL}/${agent_id}`;
  const change = (verb, notice) => () => send("POST", `${path}/${verb}`).then(() => notice);
  const revocation = () => ({
    title: `Revoke ${name}?`,
    about:
      "Its keys and the budgets that it made stop working, and its open authorizations are " +
      "cancelled. This cannot be undone. To stop it for a while, pause it instead.",
    submit: (_, write) => write("POST", `${path}/revoke`).then(() => `Revoked ${name}.`),
  });
  return [
    dialogButton("Issue a key", () => keyDialog({ role: "agent", agent_id })),
    paused_at
      ? action("Resume", change("resume", `${name} can buy again.`))
      : action("Pause", change("pause", `${name} is paused. What is already active stays active.`)),
    dialogButton("Revoke", revocation, { look: "danger" }),
  ];
}
