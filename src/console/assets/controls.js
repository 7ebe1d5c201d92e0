// The sandbox's levers: faults, holds, the clock and reset.

import { get, post, send } from "./api.js";
import { h } from "./dom.js";
import { moment, words } from "./format.js";
import { action, dialogButton, field, input, select } from "./forms.js";
import { ACTIONS, PHASES } from "./timeline.js";
import { badge, empty, heading, section, table } from "./widgets.js";

const STEPS = { "1 minute": 60, "15 minutes": 900, "1 hour": 3600, "1 day": 86_400 };
const ENDINGS = { continue: "Continue", error: "Fail", close: "Close" };

export async function controls() {
  const [faults, holds, clock] = await Promise.all(
    ["faults", "holds", "clock"].map((name) => get(`/_sandbox/${name}`)),
  );
  const clear = () => send("DELETE", "/_sandbox/faults").then(() => "Faults cleared.");
  const top = h(
    "div.actions",
    faults.data.length > 0 && action("Clear faults", clear),
    dialogButton("Arm a fault", faultDialog, "button.primary"),
  );
  return [
    h("div.split", heading("Faults and clock", "They touch only this organization."), top),
    section(
      "Faults",
      faults.data.length > 0
        ? faultTable(faults.data)
        : empty("No fault is armed", h("p", "Arm one, then run your client and see Retries.")),
    ),
    section(
      "Holds",
      holds.data.length > 0
        ? holdTable(holds.data)
        : empty(
            "No request is held",
            h("p", "A fault that holds parks its request here for a minute."),
          ),
    ),
    section("Clock", clockCard(clock)),
    section(
      "Reset",
      h(
        "div.card.split",
        h("p", "Forgets all activity. Keys, agents, policies and the clock stay."),
        h("div.actions", dialogButton("Reset", resetDialog, "button.danger")),
      ),
    ),
  ];
}

function faultDialog() {
  const phases = Object.fromEntries(Object.entries(PHASES).map(([p, text]) => [p, words(text)]));
  const statuses = Object.fromEntries([429, 500, 502, 503, 504].map((s) => [s, s]));
  const number = (name, value, min) => input(name, { type: "number", value, min, required: true });
  return {
    title: "Arm a fault",
    content: h(
      "div.fields",
      field("What happens", select("do", ACTIONS, "close")),
      field("When", select("when", phases, "after_commit")),
      field("Times", number("times", 1, 1)),
      field("Path", input("path", { placeholder: "Every write" }), "* stands for one segment."),
      field("Key", input("key", { placeholder: "Any" })),
      field("Matches to let pass", number("skip", 0, 0)),
      field("Status", select("status", statuses, "503"), "For an error."),
      field("Milliseconds", number("delay_ms", 2000, 0), "For a delay."),
    ),
    confirm: "Arm",
    async submit(typed) {
      const only = (action, member) => (typed.do === action ? Number(typed[member]) : undefined);
      await post("/_sandbox/faults", {
        do: typed.do,
        when: typed.when,
        path: typed.path.trim() || undefined,
        key: typed.key.trim() || undefined,
        times: Number(typed.times),
        skip: Number(typed.skip),
        status: only("error", "status"),
        delay_ms: only("delay", "delay_ms"),
      });
      return "Armed.";
    },
  };
}

function faultTable(faults) {
  return table(faults, (fault) => fault.fault_id, {
    Fault: (fault) => `${ACTIONS[fault.do]} ${PHASES[fault.when]}`,
    Meets: ({ method, path, key }) =>
      [method, path, key].filter(Boolean).join(" ") || "Every write",
    "Fired.number": (fault) => `${fault.fired} of ${fault.times ?? 1}`,
  });
}

function holdTable(holds) {
  const release = (hold, [then, label]) =>
    action(label, async () => {
      await post(`/_sandbox/holds/${hold.hold_id}/release`, { then });
      return "Released.";
    });
  return table(holds, (hold) => hold.hold_id, {
    Request: (hold) => `${hold.method} ${hold.path}`,
    "Key.wide": (hold) => hold.key,
    "Held.wide": (hold) => words(PHASES[hold.when]),
    "Release.number": (hold) =>
      h(
        "div.actions",
        Object.entries(ENDINGS).map((ending) => release(hold, ending)),
      ),
  });
}

function clockCard({ now, frozen }) {
  const change = (body) => async () =>
    `It is ${moment((await post("/_sandbox/clock", body)).now)}.`;
  const step = ([label, seconds]) => action(`+${label}`, change({ advance_seconds: seconds }));
  return h(
    "div.card.split",
    h("div.line", h("h3", moment(now)), frozen && badge("scheduled", "Frozen")),
    h(
      "div.actions",
      Object.entries(STEPS).map(step),
      action(frozen ? "Unfreeze" : "Freeze", change({ frozen: !frozen })),
    ),
  );
}

function resetDialog() {
  return {
    title: "Reset this organization?",
    content: h(
      "p",
      "Its idempotency keys, authorizations, orders, faults and journal are deleted.",
    ),
    submit: () => post("/_sandbox/reset").then(() => "Reset."),
  };
}
