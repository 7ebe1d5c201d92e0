// Keeps the page that the address names up to date. A page is a function from a place to its
// content, which is called again every second.

import { address, here, rewrite, tidyAddress } from "./address.js";
import { get } from "./api.js";
import { countWaiting, showFrame, showSignIn } from "./frame.js";
import { firstPage, pageAt } from "./pages.js";
import { apiKey, session } from "./session.js";
import { closeDialogs } from "./ui/dialogs.js";
import { h, update } from "./ui/dom.js";
import { ignoreRepeatedGestures } from "./ui/gestures.js";
import { nameLinks } from "./ui/links.js";
import { clearNotices } from "./ui/notices.js";
import { heading, linkTo } from "./ui/widgets.js";

const REFRESH_MS = 1000;

const [main, trouble] = ["main", "#trouble"].map((selector) => document.querySelector(selector));
/** Counts the refreshes, so that one that was overtaken shows nothing. */
let latest = 0;
let timer;
/** The place that `main` belongs to, and whether its content has come. */
let shown;

async function refresh() {
  clearTimeout(timer);
  const [turn, began] = [++latest, performance.now()];
  const current = async (promise) => {
    const result = await promise;
    if (turn !== latest) throw new Error("A later refresh has begun.");
    return result;
  };
  tidyAddress();
  if (!apiKey.get()) return signOut();
  if (shown?.fragment !== location.hash) leave();
  let pause = REFRESH_MS;
  try {
    session.organization = await current(get("/api/v1/organization"));
    if (!shown.path) {
      rewrite(address(await current(firstPage())));
      shown = { ...shown, ...here(), fragment: location.hash };
    }
    showFrame(shown.path, await current(countWaiting()), signOut);
    const page = pageAt(shown.path);
    const content = h("div", { "data-key": shown.path }, await current(page.render(here())));
    await current(nameLinks(content));
    show(page.title, content);
    pause = page.refreshMs?.(here()) ?? pause;
  } catch (error) {
    if (turn !== latest) return;
    if ([401, 403].includes(error.status)) return signOut(error.message);
    fail(error);
  }
  if (document.hidden) return;
  // A slow server is asked less often.
  timer = setTimeout(refresh, Math.max(pause, 4 * (performance.now() - began)));
}

/**
 * Nothing of the last address stays in view, except a list's filters while they are in use. A
 * section whose page is turned stays where it is.
 */
function leave() {
  closeDialogs();
  update(trouble, []);
  const next = here();
  const inUse = (what) => next.path === shown?.path && document.activeElement.closest(what);
  const turned = inUse("section > .pager")?.parentElement;
  if (turned) {
    main.focus({ preventScroll: true });
    turned.scrollIntoView();
  } else if (!inUse(".filters")) {
    update(main, h("p.loading", "Loading…"));
    if (shown) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  main.setAttribute("aria-busy", true);
  shown = { ...next, fragment: location.hash, isLoaded: false };
}

function show(title, content) {
  update(trouble, []);
  update(main, content);
  if (!shown.isLoaded) main.querySelector(".filters")?.reset();
  main.removeAttribute("aria-busy");
  document.title = `${title} · semel`;
  shown.isLoaded = true;
}

function fail({ message }) {
  if (shown.isLoaded) return update(trouble, `${message} What is shown may be out of date.`);
  const advice = h(
    "p",
    "The console keeps trying. You can also go to ",
    linkTo("", "the start"),
    ".",
  );
  const problem = h("span.problem", { role: "alert" }, message);
  update(main, h("div", heading("This page could not be loaded", problem), advice));
  main.removeAttribute("aria-busy");
  document.title = "Not loaded · semel";
}

function signOut(problem) {
  latest++;
  clearTimeout(timer);
  shown = undefined;
  apiKey.forget();
  closeDialogs();
  clearNotices();
  update(trouble, []);
  main.removeAttribute("aria-busy");
  showSignIn(problem, refresh);
}

ignoreRepeatedGestures();
for (const event of ["hashchange", "changed"]) addEventListener(event, refresh);
addEventListener("visibilitychange", () => apiKey.get() && refresh());
refresh();
