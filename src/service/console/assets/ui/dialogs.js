// Buttons that change something, at once or through a dialog. Each is for the owner unless it names
// another `role`, and is left out for a key that may not use it.

import { send } from "../api.js";
import { may } from "../session.js";
import { h, update } from "./dom.js";
import { Form } from "./form.js";
import { oneAtATime } from "./gestures.js";
import { nameLinks } from "./links.js";
import { announceChange, notify, reportFailure } from "./notices.js";
import { block, joined } from "./widgets.js";

const ALREADY_DONE =
  "An earlier attempt from this dialog went through, with what it held then. " +
  "Go back and look before you try again.";

/** `look` is `primary` or `danger`. The key keeps one button from turning into another. */
function button(label, work, { look, role = "owner" }) {
  const onclick = oneAtATime(() => work().catch((error) => reportFailure(label, error.message)));
  const tag = look ? `button.${look}` : "button";
  return may(role) && h(tag, { type: "button", "data-key": label, onclick }, label);
}

/** `work` gives the notice to show. */
export function action(label, work, options = {}) {
  return button(label, () => work().then(notify).finally(announceChange), options);
}

/**
 * `describe` gives the dialog: its `title`, and any of `about` (a few sentences), `content`, `form`
 * and `confirm` (the button's label). Its `submit(values, write)` gives the notice to show, or a
 * dialog to open next. `write` is `send` under one Idempotency-Key, so that trying again is safe.
 * An error that it throws may have `advice`, which is shown only while the dialog is open.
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

function open({ title, about, content, form = new Form([]), confirm, look, submit }) {
  // `randomUUID` needs HTTPS.
  const key = `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
  const write = (method, path, body, headers) =>
    send(method, path, body, { "idempotency-key": key, ...headers });
  const problem = h("p.problem", { role: "alert" });
  const onsubmit = oneAtATime(async () => {
    update(problem, []);
    confirming.ariaDisabled = true;
    try {
      const result = await submit(form.values(), write);
      dialog.close();
      if (result.title) open(result);
      else notify(result);
    } catch (error) {
      const message = error.code === "idempotency_key_reuse" ? ALREADY_DONE : form.explain(error);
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
  const top = h("h2", { id: key, tabindex: -1 }, title);
  const foot = h("div.foot", problem, h("div.actions", back, confirming));
  const parts = [top, about && h("p", about), content, form.node, foot];
  const dialog = h(
    "dialog",
    { "aria-labelledby": key },
    h("form", { onsubmit, novalidate: true }, parts),
  );
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  // What there is to read comes before what there is to fill in.
  ((!content && dialog.querySelector("input, select, textarea")) || top).focus();
}
