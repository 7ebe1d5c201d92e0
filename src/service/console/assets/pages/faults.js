// The sandbox's faults: in words, as a table, and in the dialog that arms one.

import { send } from "../api.js";
import { capitalized, duration, gap } from "../format.js";
import { may } from "../session.js";
import { action } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { choice, filled, number, text } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { table } from "../ui/lists.js";
import { badge, joined } from "../ui/widgets.js";

export const PHASES = {
  before: "before it starts",
  in_flight: "in flight",
  after_commit: "after the commit",
};
export const ACTIONS = {
  close: "Connection closed",
  reset: "Connection reset",
  cut: "Answer cut in half",
  stall: "Answer stalled halfway",
  error: "Error injected",
  delay: "Delayed",
  hold: "Held",
  repeat_webhook: "Webhook sent twice",
  reorder_webhook: "Webhook sent out of order",
};

const meetsWebhooks = (action) => action.endsWith("_webhook");
const needsAnAnswer = (action) => meetsWebhooks(action) || ["cut", "stall"].includes(action);

function describe({ do: action, when, status, retry_after_seconds: wait, delay_ms }) {
  if (meetsWebhooks(action)) return ACTIONS[action];
  if (action === "delay") return `Delayed by ${gap(delay_ms)} ${PHASES[when]}`;
  if (action !== "error") return `${ACTIONS[action]} ${PHASES[when]}`;
  const retry =
    wait == null ? "" : `, to be retried ${wait > 0 ? `after ${duration(wait)}` : "at once"}`;
  return `Error ${status ?? 503} ${PHASES[when]}${retry}`;
}

function targetOf({ do: action, method, path, key, skip }) {
  const whom = meetsWebhooks(action) ? "Every event" : `Every ${method?.toUpperCase() ?? "write"}`;
  const parts = [whom, path && ["to ", h("code", path)], key && ["with the key ", h("code", key)]];
  return [joined(parts, " "), skip > 0 && `, after letting ${skip} pass`];
}

/** `faults` are in the order in which they are tried. */
export function faultTable(faults) {
  const removing = ({ fault_id }) =>
    action("Remove", () =>
      send("DELETE", `/_sandbox/faults/${fault_id}`).then(() => "Removed the fault."),
    );
  return table(faults, (fault) => fault.fault_id, {
    Fault: (fault) => [describe(fault), h("p.meta.id", fault.fault_id)],
    Meets: targetOf,
    State: ({ fired, times, matched }) => [
      fired < times ? badge("armed") : badge("used_up"),
      h("p.meta", `Fired ${fired} of ${times} · Matched ${matched}`),
    ],
    "Actions.buttons": may("owner") && removing,
  });
}

export function faultDialog() {
  const same = (values) => Object.fromEntries(values.map((value) => [value, value]));
  const phases = Object.entries(PHASES).map(([phase, words]) => [phase, capitalized(words)]);
  const when = (holds) => (typed) => holds(typed("do"));
  const [isError, isDelay] = ["error", "delay"].map((wanted) =>
    when((action) => action === wanted),
  );
  const isTemporary = (typed) => isError(typed) && /^(408|429|5..)$/.test(typed("status"));
  const meetsRequests = when((action) => !meetsWebhooks(action));
  const methods = { "": "Any but GET", ...same(["GET", "POST", "PUT", "PATCH", "DELETE"]) };
  const fields = [
    choice("do", "What happens", ACTIONS),
    choice("when", "When", Object.fromEntries(phases), {
      hint: "A retry gets the 409 only while the first request is held or delayed in flight. After the commit it gets a replay.",
      when: when((action) => !needsAnAnswer(action)),
    }),
    number("status", "Status", { min: 400, max: 599, required: true, when: isError }),
    number("retry_after_seconds", "Retry after, in seconds", { min: 0, when: isTemporary }),
    number("delay_ms", "Delay, in milliseconds", { min: 0, required: true, when: isDelay }),
    choice("method", "Method", methods, { when: meetsRequests }),
    text("path", "Path", {
      placeholder: "Any",
      hint: "* stands for one segment.",
      when: meetsRequests,
    }),
    text("key", "Idempotency key", { placeholder: "Any", when: meetsRequests }),
    number("skip", "Matches to let pass", { min: 0, required: true }),
    number("times", "Times to fire", { min: 1, required: true }),
  ];
  const usual = {
    when: "after_commit",
    status: 503,
    retry_after_seconds: 1,
    delay_ms: 2000,
    skip: 0,
    times: 1,
  };
  return {
    title: "Arm a fault",
    about: "Requests of agents, merchants and upstreams meet it. Your own do not.",
    form: new Form(fields, usual),
    confirm: "Arm",
    async submit(values, write) {
      const fault = { when: usual.when, ...filled(values) };
      return `Armed: ${describe(await write("POST", "/_sandbox/faults", fault))}.`;
    },
  };
}
