// Signs in, and keeps the page that the address names up to date. A page is a function from the
// address to its content, which is called again every second.

import { get, ownerKey } from "./api.js";
import { approvals } from "./approvals.js";
import { authorizations } from "./authorizations.js";
import { budgets } from "./budgets.js";
import { controls } from "./controls.js";
import { h, update } from "./dom.js";
import { field, input, valuesOf } from "./forms.js";
import { orders } from "./orders.js";
import { reference } from "./reference.js";
import { retries } from "./retries.js";
import { badge, heading } from "./widgets.js";

const REFRESH_MS = 1000;

const PAGES = {
  retries: { title: "Retries", render: retries, inSandboxOnly: true },
  approvals: { title: "Approvals", render: approvals },
  budgets: { title: "Budgets", render: budgets },
  authorizations: { title: "Authorizations", render: authorizations },
  orders: { title: "Orders", render: orders },
  controls: { title: "Faults and clock", render: controls, inSandboxOnly: true },
  reference: { title: "API reference", render: reference, isStill: true },
};

const [nav, account, trouble, main] = ["nav", "#account", "#trouble", "main"].map((selector) =>
  document.querySelector(selector),
);
let latest = 0;
let timer;
let shownAddress;

async function refresh() {
  clearTimeout(timer);
  const [turn, began] = [++latest, performance.now()];
  takeKeyFromAddress();
  if (!ownerKey.get()) return signIn();
  let isStill = false;
  try {
    const loaded = await load();
    if (turn !== latest) return;
    show(loaded);
    isStill = loaded.page.isStill;
  } catch (error) {
    if (turn !== latest) return;
    if ([401, 403].includes(error.status)) return signIn(error.message);
    update(trouble, `${error.message} What is shown may be out of date.`);
  }
  // A slow server is asked less often.
  const pause = Math.max(REFRESH_MS, 4 * (performance.now() - began));
  if (!isStill && !document.hidden) timer = setTimeout(refresh, pause);
}

/** A fragment never reaches a server, and this takes it out of the history too. */
function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key && location.hash.startsWith("#key=")) {
    ownerKey.set(key);
    history.replaceState(null, "", location.pathname);
  }
}

async function load() {
  const [, named, search] = /^#\/(\w+)\??(.*)/.exec(location.hash) ?? [];
  const organization = await get("/api/v1/organization");
  const paths = Object.keys(PAGES).filter((p) => organization.sandbox || !PAGES[p].inSandboxOnly);
  const path = paths.includes(named) ? named : paths[0];
  const query = Object.fromEntries(new URLSearchParams(search));
  const [content, inbox] = await Promise.all([
    PAGES[path].render({ path, query, organization }),
    get("/api/v1/authorizations", { status: "pending_approval", limit: 9 }),
  ]);
  return { organization, paths, path, page: PAGES[path], content, inbox };
}

function show({ organization, paths, path, page, content, inbox }) {
  const waiting = inbox.data.length > 0 && `${inbox.data.length}${inbox.has_more ? "+" : ""}`;
  const link = (to) =>
    h(
      "a",
      { href: `#/${to}`, "aria-current": to === path && "page" },
      PAGES[to].title,
      to === "approvals" && waiting && badge("pending_approval", waiting),
    );
  update(nav, paths.map(link));
  update(account, [
    h("span", organization.name),
    organization.sandbox && badge("warning", "Sandbox"),
    h("button.quiet", { type: "button", onclick: () => signIn() }, "Sign out"),
  ]);
  update(trouble, []);
  update(main, h("div", { "data-key": path }, content));
  document.title = `${page.title} · semel`;
  if (shownAddress !== undefined && shownAddress !== location.hash) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shownAddress = location.hash;
}

function signIn(problem) {
  latest++;
  clearTimeout(timer);
  ownerKey.forget();
  const onsubmit = (event) => {
    event.preventDefault();
    ownerKey.set(valuesOf(event.target).key.trim());
    refresh();
  };
  const key = input("key", { type: "password", autocomplete: "current-password", required: true });
  for (const part of [nav, account, trouble]) update(part, []);
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    heading("Sign in", "The key stays in this tab until you close it."),
    field("Owner key", key, "semel init printed it. In a sandbox it is semel_test_owner."),
    h("p.problem", { role: "alert" }, problem),
    h("button.primary", "Open the console"),
  );
  update(main, form);
  document.title = "Sign in · semel";
  main.querySelector("input").focus();
}

for (const event of ["hashchange", "changed", "visibilitychange"]) addEventListener(event, refresh);
refresh();
