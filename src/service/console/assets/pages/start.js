// What to do first, and which of it is done.

import { get, getChoices } from "../api.js";
import { may, session } from "../session.js";
import { firstPurchase } from "../ui/curl.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { actions, badge, caution, heading, linkTo } from "../ui/widgets.js";
import { KINDS, newBudgetDialog } from "./budget-dialogs.js";
import { liveAgents } from "./budget-users.js";
import { keyDialog } from "./keys.js";
import { newAgentDialog } from "./policy.js";
import { webhookDialog } from "./webhooks.js";

export async function start() {
  const newest = async (list) => (await get(`/api/v1/${list}`, { limit: 1 })).data[0];
  const [keys, agent, purchase, envelope, webhook] = await Promise.all([
    getChoices("/api/v1/credentials"),
    ...["agents", "authorizations", "envelopes", "webhooks"].map(newest),
  ]);
  const { name, sandbox } = session.organization;
  const isBound = envelope && (await liveAgents()).some(({ policy }) => policy.envelope_id);
  const steps = [
    sandbox && purchaseStep(purchase),
    sandbox && retryStep(await get("/_sandbox/faults")),
    step(
      "Say what an agent may buy",
      agent?.policy_version > 1 || keys.filter(isAgents).length > 1,
      {
        about: [
          "An agent is a program that asks to spend, and its policy has its limits. ",
          agent && [
            "Edit the policy of ",
            link(agent.agent_id, agent.name),
            ", or make a new agent.",
          ],
        ],
        button: dialogButton("New agent", newAgentDialog),
      },
    ),
    !sandbox && purchaseStep(purchase),
    step("Share a budget", isBound || envelope?.spent_minor > 0 || envelope?.reserved_minor > 0, {
      about: [
        KINDS.envelope.about,
        envelope &&
          !isBound &&
          " So far none limits an agent, except in the purchases that name it.",
      ],
      button: dialogButton("New envelope", () => newBudgetDialog(KINDS.envelope)),
    }),
    step("Let others approve and look", keys.some(isColleagues), {
      about:
        "An approver rules on purchases that wait, and a viewer only reads. Each signs in with a key.",
      button: dialogButton("Issue a key", () => keyDialog({ role: "approver" })),
    }),
    step("Hear when a purchase waits", webhook, {
      about: "A webhook can post each request for approval to Slack, or to your own server.",
      button: dialogButton("New webhook", webhookDialog),
    }),
  ];
  return [
    heading(
      "Get started",
      `What to do first in ${name}. Take the steps that you need, in any order.`,
    ),
    !may("owner") && caution("Only an owner can set things up. You can follow along here."),
    h("ol.steps.stack", steps),
  ];
}

const isAgents = (key) => key.role === "agent";
const isColleagues = (key) => ["approver", "viewer"].includes(key.role);

function step(title, isDone, { about, button, more }) {
  const text = h("div", h("div.line", h("h2", title), isDone && badge("done")), h("p", about));
  return h("li.card.stack", h("div.split", text, actions(button)), more);
}

function purchaseStep(purchase) {
  return step("Make a first purchase", purchase, {
    about: purchase
      ? ["The latest is ", link(purchase.authorization_id), "."]
      : "An agent asks before it pays. This command asks as an agent would, and no money moves.",
    more: firstPurchase(),
  });
}

function retryStep(faults) {
  return step(
    "Lose an answer, and watch the retry",
    faults.data.some((fault) => fault.fired > 0),
    {
      about: [
        [linkTo("controls", "Arm a fault"), " and run your client. "],
        [
          linkTo("retries", "Retries"),
          " then shows each attempt, and whether it could charge twice. ",
        ],
        ["To try a client of another API, add an ", linkTo("upstreams", "upstream"), "."],
      ],
    },
  );
}
