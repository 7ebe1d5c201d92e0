// The other APIs that the sandbox stands in front of.

import { get } from "../api.js";
import { listed } from "../format.js";
import { may } from "../session.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { choice, filled, lines, number, text } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { table } from "../ui/lists.js";
import { actions, empty, heading, linkTo } from "../ui/widgets.js";

const ALL = "/_sandbox/upstreams";
const DIALECTS = { ietf: "As in the IETF draft", stripe: "As Stripe's", none: "It ignores keys" };

const SETTINGS = {
  key_header: "Header with the key",
  key_member: "Field with the key",
  compare: "Fields to compare",
  ignore: "Fields to ignore",
  repeatable: "Routes that are safe to repeat",
  timeout_seconds: "Timeout, in seconds",
};

const setting = ([name, value]) => h("p", `${SETTINGS[name]}: ${listed([value].flat())}`);

export async function upstreams() {
  const { data } = await get(ALL);
  const rows = table(data, (upstream) => upstream.upstream_id, {
    Upstream: (upstream) => upstream.url,
    "Point your client at": (upstream) => h("code", upstream.proxy_url),
    "Key rules": (upstream) => DIALECTS[upstream.dialect] ?? upstream.dialect,
    Settings: ({ settings }) => Object.entries(filled(settings)).map(setting),
    Traffic: (upstream) => linkTo("retries", "See its timelines", { q: upstream.url }),
    "Actions.buttons": may("owner") && controls,
  });
  const advice = h("p", "Add one, point your client at its proxy, arm a fault and see Retries.");
  return [
    heading(
      "Upstreams",
      "An upstream is another API. Requests that go to it through its proxy meet the sandbox's faults.",
      dialogButton("Add an upstream", upstreamDialog, { look: "primary" }),
    ),
    data.length > 0 ? rows : empty("No upstreams yet", advice),
  ];
}

function controls({ upstream_id, url, dialect, settings }) {
  const path = `${ALL}/${upstream_id}`;
  const change = () => ({
    ...settingsForm({ url, dialect, ...settings }),
    title: `Edit ${url}`,
    about: "Its proxy keeps its address, and forgets the keys that it has seen.",
    confirm: "Save",
    submit: (values, write) => write("PUT", path, filled(values)).then(() => "Saved the upstream."),
  });
  const removal = () => ({
    title: `Remove ${url}?`,
    about: "Its proxy stops. Its requests stay in the journal.",
    submit: (_, write) => write("DELETE", path).then(() => "Removed the upstream."),
  });
  return actions(dialogButton("Edit", change), dialogButton("Remove", removal, { look: "danger" }));
}

function settingsForm(present = {}) {
  const labelled = (kind, name, options) => kind(name, SETTINGS[name], options);
  const fields = [
    text("url", "URL", {
      required: true,
      hint: "Of a mock on this machine. The word stub needs no server.",
    }),
    choice("dialect", "Key rules", DIALECTS),
    labelled(text, "key_header", { placeholder: "Idempotency-Key" }),
    labelled(text, "key_member", { hint: "If the key is in the body." }),
    labelled(lines, "compare", { placeholder: "All" }),
    labelled(lines, "ignore"),
    labelled(lines, "repeatable", { hint: "Such as POST /oauth/token." }),
    labelled(number, "timeout_seconds", { min: 1, placeholder: 10 }),
  ];
  // Only traffic can show which fields an API has, and the verdict then warns of one that none had.
  const doubt = ({ compare }) =>
    compare.some((name) => !present.compare?.includes(name)) &&
    `Only ${listed(compare)} will be compared, so a retry that changes any other field gets a replay. Check the spelling.`;
  return { form: new Form(fields, present), doubt };
}

function upstreamDialog() {
  return {
    ...settingsForm(),
    title: "Add an upstream",
    about: "It stays until the sandbox stops. A list has one entry on each line.",
    confirm: "Add",
    submit: async (values, write) =>
      `Point your client at ${(await write("POST", ALL, filled(values))).proxy_url}.`,
  };
}
