// Whatever the owner does: fields, buttons, dialogs and the notice that follows.

import { withQuery } from "./api.js";
import { h } from "./dom.js";

const NOTICE_MS = 6000;
let noticeTimer;

function notify(text) {
  const notice = document.getElementById("notice");
  notice.textContent = text ?? "";
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
  dispatchEvent(new Event("changed"));
}

/** A button whose `work` gives the notice to show. */
export function action(label, work, tag = "button") {
  const onclick = () => work().then(notify, (error) => notify(error.message));
  return h(tag, { type: "button", onclick }, label);
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

export const input = (name, props) => h("input", { name, autocomplete: "off", ...props });

/** `options` maps each value to its text. */
export function select(name, options, chosen, props) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", { name, ...props }, Object.entries(options).map(option));
}

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** Puts its fields in the page's address, so that a search can be shared and gone back to. */
export function searchForm({ path, query }, label, ...more) {
  const go = (event) => {
    event.preventDefault();
    const values = valuesOf(event.currentTarget);
    location.hash = withQuery(`#/${path}`, { ...values, q: values.q.trim() });
  };
  const props = { type: "search", value: query.q, placeholder: label, "aria-label": label };
  return h(
    "form.search",
    { role: "search", onsubmit: go, "data-key": `search ${query.q} ${query.status}` },
    input("q", { ...props, maxlength: 255 }),
    more,
    h("button", "Search"),
  );
}

/** A button that opens a dialog. A refusal is shown in the dialog, and nothing typed is lost. */
export function dialogButton(label, describe, tag = "button") {
  const onclick = () => {
    const { title, content, confirm = label, submit } = describe();
    const problem = h("p.problem", { role: "alert" });
    const button = h(tag.includes("danger") ? tag : "button.primary", confirm);
    const onsubmit = async (event) => {
      event.preventDefault();
      button.disabled = true;
      try {
        notify(await submit(valuesOf(event.target)));
        dialog.close();
      } catch (error) {
        problem.textContent = error.message;
        button.disabled = false;
        button.focus();
      }
    };
    const back = h("button", { type: "button", onclick: () => dialog.close() }, "Back");
    const buttons = h("div.actions", back, button);
    const form = h("form", { onsubmit }, h("h2", title), content, problem, buttons);
    const dialog = h("dialog", { "aria-label": title }, form);
    dialog.onclose = () => dialog.remove();
    document.body.append(dialog);
    dialog.showModal();
  };
  return h(tag, { type: "button", onclick }, label);
}
