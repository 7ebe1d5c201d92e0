// The button that erases the personal data of a purchase or an order.

import { dialogButton } from "../ui/dialogs.js";

/** `gone` and `kept` say what is erased and what is not. */
export function redaction(path, gone, kept) {
  const dialog = () => ({
    title: "Erase its personal data?",
    about: `${gone} are erased, also from its events. ${kept} stay. This cannot be undone.`,
    confirm: "Erase",
    submit: (_, write) => write("POST", `${path}/redact`).then(() => "Erased its personal data."),
  });
  return dialogButton("Erase personal data", dialog, { look: "danger" });
}
