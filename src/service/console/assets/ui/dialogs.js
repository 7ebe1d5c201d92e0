// Buttons that change something, at once or through a dialog. Each is for the owner unless it names
// another `role`, and is left out for a key that may not use it.

import { apiKey, may } from "../session.js";
import { Writes } from "../writes.js";
import { h, update } from "./dom.js";
import { Form } from "./form.js";
import { oneAtATime } from "./gestures.js";
import { nameLinks } from "./links.js";
import { announceChange, notify, reportFailure } from "./notices.js";
import { block, joined } from "./widgets.js";

const DONE_EARLIER = "An earlier attempt had gone through, so nothing was done again. ";
const SECOND_LOOK = "Nothing is saved yet. If this is what you mean, confirm again.";

let opened = 0;

/**
 * `look` is `primary` or `danger`. With `adds`, every click counts, as on a button for one more.
 * The key keeps one button from turning into another.
 */
function button(label, work, { look, role = "owner", adds }) {
  const attempt = () => work().catch((error) => reportFailure(label, error.message));
  const onclick = adds ? attempt : oneAtATime(attempt);
  const tag = look ? `button.${look}` : "button";
  return (
    may(role) && h(tag, { type: "button", "data-key": label, "data-adds": adds, onclick }, label)
  );
}

/** `work` gives the notice to show. */
export function action(label, work, options = {}) {
  return button(label, () => work().then(notify).finally(announceChange), options);
}

/**
 * `describe` gives the dialog: its `title`, and any of `about` (a few sentences), `content`, `form`
 * and `confirm` (the button's label). Its `submit(values, write)` gives the notice to show, or a
 * dialog to open next. `write` is `send` with an Idempotency-Key, so that trying again is safe.
 * An error that it throws may have `advice`, which is shown only while the dialog is open. Its
 * `doubt(values)` gives a sentence if the values deserve a second look before they are sent.
 */
export function dialogButton(label, describe, options = {}) {
  const work = async () => {
    const fragment = location.hash;
    const described = await describe();
    const content = described.content && (await nameLinks(h("div.stack", described.content)));
    const look = options.look === "danger" ? "danger" : "primary";
    if (location.hash === fragment) open({ confirm: label, look, ...described, content });
  };
  return button(label, work, options);
}

/** The dialog for a key or a secret, which the server shows once. */
export function secretDialog(title, secret, advice) {
  if (!secret) {
    const about =
      "It was made by an earlier attempt, whose answer was lost. It cannot be shown again, so " +
      "replace it with a new one.";
    return { title, about };
  }
  const said = h("span", { role: "status" });
  const copy = () =>
    navigator.clipboard.writeText(secret).then(
      () => update(said, "Copied."),
      () => update(said, "The browser did not allow it. Select the text and copy it."),
    );
  // A browser offers its clipboard only over HTTPS and on loopback.
  const copying = navigator.clipboard && h("button", { type: "button", onclick: copy }, "Copy");
  const content = [block(secret, "pre.secret"), h("div.line", copying, said)];
  return { title, about: `Copy it now, because it is shown only once. ${advice}`, content };
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function open({ title, about, content, form = new Form([]), confirm, look, doubt, submit }) {
  const [writes, id] = [new Writes(), `dialog-${++opened}`];
  const lookedAt = new Set();
  const ensureLookedAt = (values) => {
    const doubts = [...form.doubts(), doubt?.(values)].filter((one) => one && !lookedAt.has(one));
    for (const one of doubts) lookedAt.add(one);
    if (doubts.length > 0)
      throw Object.assign(new Error(doubts.join(" ")), { advice: SECOND_LOOK });
  };
  const problem = h("p.problem", { role: "alert" });
  const onsubmit = oneAtATime(async () => {
    update(problem, []);
    confirming.ariaDisabled = true;
    try {
      const values = form.values();
      ensureLookedAt(values);
      const result = await submit(values, writes.send);
      dialog.close();
      if (!apiKey.get()) return;
      if (result.title) open(result);
      else notify(writes.wasDoneEarlier ? DONE_EARLIER + result : result);
    } catch (error) {
      const message = form.explain(error);
      if (!dialog.open) return reportFailure(title, message);
      update(problem, joined([message, error.advice], " "));
    } finally {
      confirming.ariaDisabled = false;
      announceChange();
    }
  });
  const leave = submit ? "Back" : "Done";
  const back = h("button", { type: "button", onclick: () => dialog.close() }, leave);
  const confirming = submit && h(`button.${look}`, confirm);
  const top = h("h2", { id, tabindex: -1 }, title);
  const foot = h("div.foot", problem, h("div.actions", back, confirming));
  const parts = [top, about && h("p", about), content, form.node, foot];
  const dialog = h(
    "dialog",
    { "aria-labelledby": id },
    h("form", { onsubmit, novalidate: true }, parts),
  );
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  // What there is to read comes before what there is to fill in.
  ((!content && dialog.querySelector("input, select, textarea")) || top).focus();
}
