// What the owner can do to a purchase: cancel one that is active, and correct one that has ended.

import { money } from "../money.js";
import { dialogButton } from "../ui/dialogs.js";
import { amount, filled, text } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { redaction } from "./redaction.js";
import { nowSpent, pathOf, purchase } from "./terms.js";

export function corrections(item) {
  if (["active", "pending_approval", "needs_information"].includes(item.status)) {
    return dialogButton("Cancel it", () => cancellation(item), { look: "danger" });
  }
  return [
    redaction(
      pathOf(item),
      "Its purpose, attributes, address and notes",
      "Its merchant, amounts, references and keys",
    ),
    item.decision === "AUTHORIZED" && [
      item.spent_minor > 0 && dialogButton("Record a refund", () => refund(item)),
      dialogButton("Reconcile", () => reconciliation(item)),
    ],
  ];
}

function cancellation(item) {
  return {
    title: `Cancel ${purchase(item)}?`,
    about:
      item.status === "active"
        ? "The agent sees that it must not pay. If it has already paid, " +
          "that payment is not undone, and counts once it is reported."
        : "It stops waiting, and the agent sees that it was cancelled. It holds no money.",
    submit: async (_, write) =>
      `Cancelled. ${nowSpent(await write("POST", `${pathOf(item)}/cancel`))}`,
  };
}

function refund(item) {
  const { currency } = item;
  const fields = [
    amount("amount_minor", "Amount refunded", { required: true, positive: true }),
    text("reason", "Reason", { hint: "Optional." }),
    text("reference", "Reference", { hint: "Optional. A search can find it." }),
  ];
  const inMoney = (error) => {
    if (error.code !== "refund_exceeds_spent") throw error;
    const most = money(error.details.refundable_minor, currency);
    throw Object.assign(error, { message: `amount_minor must not be more than ${most}.` });
  };
  return {
    title: `Record a refund of ${purchase(item)}`,
    about: `${nowSpent(item)} This records money that the merchant gave back. semel moves none.`,
    form: new Form(fields, { currency }),
    confirm: "Record the refund",
    async submit(values, write) {
      const made = await write("POST", `${pathOf(item)}/refunds`, filled(values)).catch(inMoney);
      return `Recorded a refund of ${money(made.amount_minor, currency)}. ${nowSpent(made)}`;
    },
  };
}

/** A slip of the decimal point at least doubles or halves an amount. 0 is no such slip. */
function largeDifference({ spent_minor, amount_minor, currency }, typed) {
  const expected = spent_minor || amount_minor;
  if (typed === 0 || (typed < 2 * expected && typed > expected / 2)) return null;
  const [said, gap, was] = [typed, Math.abs(typed - expected), expected].map((minor) =>
    money(minor, currency),
  );
  const what = spent_minor ? "counts as spent" : "was authorized";
  return `${said} is ${gap} ${typed > expected ? "more" : "less"} than the ${was} that ${what}.`;
}

function reconciliation(item) {
  const hint = "The whole amount, after any refunds.";
  const fields = [
    amount("amount_minor", "Really spent", { required: true, hint }),
    text("note", "Note", { hint: "Optional." }),
  ];
  let seenMinor = item.spent_minor;
  const catchUp = (error) => {
    if (error.code !== "spent_changed") throw error;
    seenMinor = error.details.spent_minor;
    const now = nowSpent({ spent_minor: seenMinor, currency: item.currency });
    const message = `Nothing was saved, since the purchase changed meanwhile. Now ${now}`;
    throw Object.assign(new Error(message), { advice: "Check your amount, and confirm again." });
  };
  return {
    title: `Reconcile ${purchase(item)}`,
    about: `${nowSpent(item)} Say what the bill shows, or 0 if nothing was paid. Budgets follow, even past their limits.`,
    form: new Form(fields, { currency: item.currency }),
    doubt: ({ amount_minor }) => largeDifference(item, amount_minor),
    async submit(values, write) {
      const body = { ...filled(values), expected_spent_minor: seenMinor };
      const done = await write("POST", `${pathOf(item)}/reconcile`, body).catch(catchUp);
      return `Reconciled. ${nowSpent(done)}`;
    },
  };
}
