// The sandbox's levers: faults, holds, the clock, and starting again.

import { get, send } from "../api.js";
import { capitalized, moment } from "../format.js";
import { may } from "../session.js";
import { action, dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { time } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { table } from "../ui/lists.js";
import { actions, badge, empty, heading, section } from "../ui/widgets.js";
import { faultDialog, faultTable, PHASES } from "./faults.js";

const STEPS = { "1 minute": 60, "15 minutes": 900, "1 hour": 3600, "1 day": 86_400 };
const ENDINGS = { continue: "Continue", error: "Fail", close: "Close" };

export async function controls() {
  const [faults, holds, clock] = await Promise.all(
    ["faults", "holds", "clock"].map((name) => get(`/_sandbox/${name}`)),
  );
  const clear = () => send("DELETE", "/_sandbox/faults").then(() => "Cleared the faults.");
  // Oldest first, so that a row does not move when another arrives.
  const [armed, held] = [faults, holds].map((list) => list.data.toReversed());
  return [
    heading("Faults and clock", "They touch only this organization."),
    section(
      [
        "Faults",
        armed.length > 0 && action("Clear faults", clear),
        dialogButton("Arm a fault", faultDialog, { look: "primary" }),
      ],
      armed.length > 0
        ? faultTable(armed)
        : empty("No fault is armed", h("p", "Arm one, then run your client and see Retries.")),
    ),
    section(
      "Holds",
      held.length > 0
        ? holdTable(held)
        : empty(
            "No request is held",
            h("p", "A fault that holds parks its request here for a minute."),
          ),
    ),
    section("Clock", clockCard(clock)),
    may("owner") && section("Start again", resetCard()),
  ];
}

function holdTable(holds) {
  const release = (hold, [then, label]) =>
    action(label, async () => {
      await send("POST", `/_sandbox/holds/${hold.hold_id}/release`, { then });
      return "Released.";
    });
  const releasing = (hold) =>
    actions(Object.entries(ENDINGS).map((ending) => release(hold, ending)));
  return table(holds, (hold) => hold.hold_id, {
    Request: (hold) => `${hold.method} ${hold.path}`,
    Key: (hold) => hold.key,
    Held: (hold) => capitalized(PHASES[hold.when]),
    "Release.buttons": may("owner") && releasing,
  });
}

function clockCard({ now, frozen }) {
  const change = async (body, write = send) =>
    `It is ${moment((await write("POST", "/_sandbox/clock", body)).now)}.`;
  const step = ([label, seconds]) =>
    action(`+${label}`, () => change({ advance_seconds: seconds }), { adds: true });
  const moving = () => ({
    title: "Move the clock",
    about: `It is ${moment(now)}. The clock only moves forward.`,
    form: new Form([time("advance_to", "New time", { required: true })]),
    confirm: "Move",
    submit: change,
  });
  return h(
    "div.card.split",
    h("div.line", h("h3", moment(now)), frozen && badge("scheduled", "Frozen")),
    actions(
      Object.entries(STEPS).map(step),
      dialogButton("Move to…", moving),
      action(frozen ? "Unfreeze" : "Freeze", () => change({ frozen: !frozen })),
    ),
  );
}

export const resetDialog = () => ({
  title: "Reset this organization?",
  about:
    "Its idempotency keys, authorizations, budgets, orders, events, faults and journal are " +
    "deleted. An envelope that a policy names stays, with nothing spent. If it came from a " +
    "setup file, it goes back to that.",
  confirm: "Reset",
  submit: (_, write) => write("POST", "/_sandbox/reset").then(() => "Reset."),
});

function resetCard() {
  const removal = () => ({
    title: "Remove this organization?",
    about: "All that it has is deleted, and its keys stop working. You will be signed out.",
    confirm: "Remove",
    submit: (_, write) => write("DELETE", "/_sandbox/organization").then(() => "Removed."),
  });
  return h(
    "div.card.split",
    h(
      "p",
      "A reset forgets all activity. Without a setup file, keys, agents, services, webhooks and the clock stay.",
    ),
    actions(
      dialogButton("Reset", resetDialog, { look: "danger" }),
      dialogButton("Remove the organization", removal, { look: "danger" }),
    ),
  );
}
