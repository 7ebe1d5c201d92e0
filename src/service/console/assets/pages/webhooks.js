// Webhooks: the list, and the page of one with its attempts.

import { address, here } from "../address.js";
import { getChoices, getPage, send } from "../api.js";
import { moment, words } from "../format.js";
import { may } from "../session.js";
import { action, dialogButton, secretDialog } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { checkboxes, choice, restriction, text } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { pager, table } from "../ui/lists.js";
import { badge, caution, empty, facts, heading, linkTo, notFound, section } from "../ui/widgets.js";
import { eventTypes } from "./events.js";

const ALL = "/api/v1/webhooks";
const FORMATS = { json: "Signed JSON", slack: "Slack message" };
const RESENT = "It will be sent again.";

const status = ({ disabled_at, paused_until }) =>
  badge(disabled_at ? "disabled" : paused_until ? "paused" : "active");
const heard = ({ types }) => (types ? types.map(words).join(", ") || "No event" : "Every event");

export async function webhooks(place) {
  const all = await getChoices(ALL);
  if (place.query.id) {
    const webhook = all.find(({ webhook_id }) => webhook_id === place.query.id);
    return webhook ? one(place, webhook) : notFound(place);
  }
  const rows = table(all, (webhook) => webhook.webhook_id, {
    URL: (webhook) => linkTo(place.path, webhook.url, { id: webhook.webhook_id }),
    Format: (webhook) => FORMATS[webhook.format],
    Events: heard,
    Status: status,
  });
  const advice = h("p", "Add one to hear in Slack when a purchase needs approval.");
  return [
    heading(
      "Webhooks",
      "A webhook posts events to your own server, or to Slack.",
      dialogButton("New webhook", webhookDialog, { look: "primary" }),
    ),
    all.length > 0 ? rows : empty("No webhooks yet", advice),
  ];
}

async function one(place, webhook) {
  const path = `${ALL}/${webhook.webhook_id}`;
  const attempts = await getPage(`${path}/attempts`, { after: place.query.after });
  const resend = ({ event_id }) =>
    action("Resend", () => send("POST", `${path}/resend`, { event_id }).then(() => RESENT));
  const rows = table(attempts.data, (attempt) => attempt.attempt_id, {
    "Event.whole": ({ event_type, event_id }) => [
      event_type && linkTo("events", words(event_type), { subject: event_id }),
      h("p.meta.id", event_id),
    ],
    "Attempt.number": (attempt) => attempt.attempt,
    Result: ({ delivered, status, error }) => [
      badge(delivered ? "delivered" : "failed"),
      ` ${[status, error].filter(Boolean).join(": ")}`,
    ],
    When: (attempt) => moment(attempt.attempted_at),
    "Next attempt": (attempt) => attempt.next_attempt_at && moment(attempt.next_attempt_at),
    "Actions.buttons": may("owner") && resend,
  });
  const standing = facts({
    Status: status(webhook),
    Format: FORMATS[webhook.format],
    Made: moment(webhook.created_at),
    "Events.wide": heard(webhook),
  });
  return [
    heading(
      "Webhook",
      h("span.id", webhook.url),
      dialogButton("Send an event", () => sendingDialog(path)),
      dialogButton("Edit", () => changeDialog(path, webhook)),
      webhook.format === "json" && dialogButton("Rotate the secret", () => rotationDialog(path)),
      dialogButton("Remove", () => removalDialog(place, path, webhook), { look: "danger" }),
    ),
    webhook.disabled_at &&
      caution(
        "Its receiver answered 410, so nothing is sent. Resending an event enables it again.",
      ),
    webhook.paused_until &&
      caution(
        `Its receiver asked for a wait, so nothing is sent until ${moment(webhook.paused_until)}.`,
      ),
    h("div.card", standing),
    section(
      "Attempts in the last 30 days",
      attempts.data.length > 0 ? rows : empty("No attempts yet"),
      pager(place, attempts, "attempt_id"),
    ),
  ];
}

/** `any` says which events it gets with no list. */
async function contentFields(any) {
  const types = checkboxes("types", "Types of event", await eventTypes());
  return [choice("format", "Format", FORMATS), restriction("Events", types, any)];
}

async function changeDialog(path, webhook) {
  return {
    title: "Edit the webhook",
    form: new Form(await contentFields("Every event"), webhook),
    confirm: "Save",
    submit: (values, write) => write("PATCH", path, values).then(() => "Saved the webhook."),
  };
}

function rotationDialog(path) {
  const overlaps = { 86400: "For a day", 3600: "For an hour", 0: "No longer, since it has leaked" };
  return {
    title: "Rotate the secret",
    about: "While both secrets sign, your receiver can change to the new one at any moment.",
    form: new Form([choice("overlap", "The old secret signs", overlaps)], { overlap: 86_400 }),
    confirm: "Rotate",
    async submit({ overlap }, write) {
      const body = { overlap_seconds: Number(overlap) };
      return shownSecret(await write("POST", `${path}/rotate-secret`, body));
    },
  };
}

const shownSecret = ({ secret }) =>
  secretDialog("The webhook's secret", secret, "Your receiver checks signatures with it.");

export async function webhookDialog() {
  const fields = [
    text("url", "URL", { required: true, inputmode: "url" }),
    await contentFields("The usual ones"),
  ];
  return {
    title: "New webhook",
    about:
      "It hears of events from now on. The usual ones are all of them for JSON, and for Slack " +
      "they are requests for approval and budgets' warnings.",
    form: new Form(fields),
    confirm: "Make the webhook",
    async submit(values, write) {
      const made = await write("POST", ALL, values);
      return made.format === "slack" ? "Made the webhook." : shownSecret(made);
    },
  };
}

function sendingDialog(path) {
  const hint = "It starts with evt_. Open an event on the Events page to see it.";
  return {
    title: "Send an event",
    form: new Form([text("event_id", "Event id", { required: true, hint })]),
    confirm: "Send",
    submit: (values, write) =>
      write("POST", `${path}/resend`, values).then(() => "It will be sent."),
  };
}

function removalDialog(place, path, { url }) {
  return {
    title: "Remove this webhook?",
    about: `Nothing more is sent to ${url}.`,
    async submit(_, write) {
      await write("DELETE", path);
      if (here().query.id === place.query.id) location.hash = address(place.path);
      return "Removed the webhook.";
    },
  };
}
