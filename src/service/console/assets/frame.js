// What surrounds every page: the menu, who is signed in, and signing in.

import { address } from "./address.js";
import { get } from "./api.js";
import { actorName, LOCAL_ZONE } from "./format.js";
import { groups } from "./pages.js";
import { apiKey, session } from "./session.js";
import { h, update } from "./ui/dom.js";
import { text } from "./ui/fields.js";
import { badge, heading, prose } from "./ui/widgets.js";

/** Of each kind that waits. Past it, the menu says `10+`. */
const MOST_COUNTED = 10;

const [header, main] = ["header", "main"].map((selector) => document.querySelector(selector));

const brand = () =>
  h("div.brand", h("img", { src: "/console/icon.svg", alt: "", width: 24, height: 24 }), "semel");

/** How many approvals and questions wait, as text. */
export async function countWaiting() {
  const waiting = (status) => get("/api/v1/authorizations", { status, limit: MOST_COUNTED });
  const pages = await Promise.all(["pending_approval", "needs_information"].map(waiting));
  const counted = pages.flatMap((page) => page.data).length;
  return counted > 0 && `${counted}${pages.some((page) => page.has_more) ? "+" : ""}`;
}

export function showFrame(current, waiting, signOut) {
  const { name, sandbox, caller } = session.organization;
  const inbox = () => waiting && badge("pending_approval", waiting);
  const link = ([path, { title }]) =>
    h(
      "a",
      { href: address(path), "aria-current": path === current && "page" },
      title,
      path === "approvals" && inbox(),
    );
  const group = ([title, pages]) => h("div", h("p", title), Object.entries(pages).map(link));
  const isOpen = header.classList.contains("open");
  const menu = { type: "button", "aria-expanded": String(isOpen), onclick: () => openMenu() };
  update(header, [
    h("button.skip", { type: "button", onclick: () => main.focus() }, "Skip to the page"),
    brand(),
    h("button.menu", menu, "Menu ", inbox()),
    h("nav", { "aria-label": "Pages", onclick: () => openMenu(false) }, groups().map(group)),
    h(
      "div.account",
      h("div.line", h("strong", name), sandbox && badge("warning", "Sandbox")),
      h("p.meta", actorName(caller)),
      h("p.meta", `Times are in ${LOCAL_ZONE}`),
      h("button.quiet", { type: "button", onclick: () => signOut() }, "Sign out"),
    ),
  ]);
}

/** On a phone. With no argument, it toggles. */
function openMenu(isOpen) {
  header.querySelector(".menu").ariaExpanded = header.classList.toggle("open", isOpen);
}

export function showSignIn(problem, signedIn) {
  const key = text("key", "Key", {
    type: "password",
    autocomplete: "current-password",
    required: true,
    hint: prose(
      "The key of an owner, an approver or a viewer. `semel init` printed the first owner key. " +
        "In a sandbox it is `semel_test_owner`.",
    ),
  });
  const onsubmit = (event) => {
    event.preventDefault();
    apiKey.set(key.read() ?? "");
    signedIn();
  };
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    heading("Sign in", "The key stays in this tab until you close it."),
    key.node,
    h("p.problem", { role: "alert" }, problem),
    h("button.primary", "Open the console"),
  );
  update(header, brand());
  main.replaceChildren(form);
  document.title = "Sign in · semel";
  form.querySelector("input").focus();
}
