// The organization's API keys, which the API calls credentials.

import { getPage } from "../api.js";
import { count, minute, words } from "../format.js";
import { may, session } from "../session.js";
import { dialogButton, secretDialog } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { choice, filled, text, time } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { link, optionsOf } from "../ui/links.js";
import { pager, table } from "../ui/lists.js";
import { badge, heading } from "../ui/widgets.js";

const ALL = "/api/v1/credentials";
const ROLES = {
  viewer: "Viewer: reads everything",
  approver: "Approver: also approves, rejects and answers",
  owner: "Owner: also sets up and corrects",
  agent: "Agent: asks to spend",
  merchant: "Merchant: places orders",
};

const isOwn = (key) => key.credential_id === session.organization.caller.credential_id;
const nameOf = ({ name, role }) => (name ? `the ${role} key of ${name}` : `an unnamed ${role} key`);

function statusOf({ revoked_at, expires_at }) {
  if (revoked_at) return "revoked";
  return Date.parse(expires_at) <= Date.parse(session.organization.now) ? "expired" : "active";
}

export async function keys(place) {
  const page = await getPage(ALL, { after: place.query.after });
  const rate = session.organization.rate_limit_per_minute;
  const revoking = (key) =>
    !key.revoked_at && dialogButton("Revoke", () => revocationDialog(key), { look: "danger" });
  return [
    heading(
      "Keys",
      "Give each person and program a key of its own, so that the record shows who did what.",
      dialogButton("Issue a key", keyDialog, { look: "primary" }),
    ),
    table(page.data, (key) => key.credential_id, {
      Name: (key) => [
        key.name ?? "No name",
        isOwn(key) && [" ", badge("scheduled", "Yours")],
        h("p.meta.id.whole", key.credential_id),
      ],
      Role: (key) => [words(key.role), key.agent_id && [": ", link(key.agent_id)]],
      Status: (key) => badge(statusOf(key)),
      Issued: (key) => minute(key.created_at),
      "Last used": (key) => (key.last_used_at ? minute(key.last_used_at) : "No use recorded"),
      Expires: (key) => (key.expires_at ? minute(key.expires_at) : "Never"),
      "Actions.buttons": may("owner") && revoking,
    }),
    pager(place, page, "credential_id"),
    rate &&
      h("p.meta", `An agent's or a merchant's key may make ${count(rate, "request")} a minute.`),
  ];
}

export async function keyDialog(preset) {
  const agents = { "": "Choose an agent", ...(await optionsOf("agt")) };
  const fields = [
    choice("role", "Role", ROLES),
    choice("agent_id", "Agent", agents, {
      required: true,
      when: (typed) => typed("role") === "agent",
    }),
    text("name", "Name", { hint: "Who holds it. An approver's key needs a name." }),
    time("expires_at", "Expires", { hint: "Never, if it is empty." }),
  ];
  return {
    title: "Issue a key",
    form: new Form(fields, preset),
    confirm: "Issue the key",
    async submit(values, write) {
      const made = await write("POST", ALL, filled(values));
      return secretDialog(
        `Issued ${nameOf(made)}`,
        made.api_key,
        "Whoever has it can act in that role.",
      );
    },
  };
}

function revocationDialog(key) {
  const own = isOwn(key)
    ? " It is the key that you signed in with, so you will be signed out."
    : "";
  return {
    title: `Revoke ${nameOf(key)}?`,
    about: `The key ${key.credential_id} stops working at once, and this cannot be undone.${own}`,
    submit: (_, write) =>
      write("DELETE", `${ALL}/${key.credential_id}`).then(() => `Revoked ${nameOf(key)}.`),
  };
}
