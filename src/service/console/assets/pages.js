// Every page, in the order of the menu.

import { get } from "./api.js";
import { agents } from "./pages/agents.js";
import { approvals } from "./pages/approvals.js";
import { authorizations } from "./pages/authorizations.js";
import { budgets } from "./pages/budgets.js";
import { controls } from "./pages/controls.js";
import { events } from "./pages/events.js";
import { keys } from "./pages/keys.js";
import { orders } from "./pages/orders.js";
import { reference } from "./pages/reference.js";
import { retries } from "./pages/retries.js";
import { services } from "./pages/services.js";
import { signals } from "./pages/signals.js";
import { spending } from "./pages/spending.js";
import { start } from "./pages/start.js";
import { upstreams } from "./pages/upstreams.js";
import { webhooks } from "./pages/webhooks.js";
import { session } from "./session.js";
import { heading, linkTo } from "./ui/widgets.js";

/** For a page that makes the server read many records, or that never changes. */
const SELDOM_MS = 10_000;
const seldom = () => SELDOM_MS;
const seldomIfFiltered = ({ query: { id, after, ...filters } }) =>
  Object.keys(filters).length > 0 ? SELDOM_MS : undefined;

const GROUPS = {
  Sandbox: {
    retries: { title: "Retries", render: retries },
    controls: { title: "Faults and clock", render: controls },
    upstreams: { title: "Upstreams", render: upstreams },
  },
  Activity: {
    approvals: { title: "Approvals", render: approvals },
    authorizations: {
      title: "Authorizations",
      render: authorizations,
      refreshMs: seldomIfFiltered,
    },
    orders: { title: "Orders", render: orders, refreshMs: seldomIfFiltered },
    spending: { title: "Spending", render: spending, refreshMs: seldom },
    signals: { title: "Signals", render: signals },
    events: { title: "Events", render: events, refreshMs: seldomIfFiltered },
  },
  "Set-up": {
    agents: { title: "Agents", render: agents },
    budgets: { title: "Budgets", render: budgets },
    services: { title: "Services", render: services },
    keys: { title: "Keys", render: keys },
    webhooks: { title: "Webhooks", render: webhooks },
  },
  Help: {
    start: { title: "Get started", render: start },
    reference: { title: "API reference", render: reference, refreshMs: seldom },
  },
};

/** The groups that this server has, as pairs of a name and its pages by path. */
export function groups() {
  return Object.entries(GROUPS).filter(
    ([name]) => name !== "Sandbox" || session.organization.sandbox,
  );
}

export function pageAt(path) {
  const [, pages] = groups().find(([, pages]) => Object.hasOwn(pages, path)) ?? [];
  const why = Object.hasOwn(GROUPS.Sandbox, path)
    ? "Only a sandbox has this page. "
    : "The console has no page at this address. ";
  const render = () => heading("Not found", [why, linkTo("", "Go to the start"), "."]);
  return pages?.[path] ?? { title: "Not found", render };
}

/** The path of the page that opens when the address names none. */
export async function firstPage() {
  const { sandbox } = session.organization;
  const lists = ["/api/v1/authorizations", "/v1/merchant/orders", sandbox && "/_sandbox/requests"];
  const pages = await Promise.all(lists.filter(Boolean).map((path) => get(path, { limit: 1 })));
  if (pages.every((page) => page.data.length === 0)) return "start";
  return sandbox ? "retries" : "approvals";
}
