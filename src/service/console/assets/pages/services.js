// Services, which fix a merchant and a price, and the transactions of the sandbox adapters.

import { getPage } from "../api.js";
import { moment } from "../format.js";
import { money } from "../money.js";
import { may } from "../session.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { number, text } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { link } from "../ui/links.js";
import { pager, table } from "../ui/lists.js";
import { badge, empty, heading, section } from "../ui/widgets.js";

export async function services(place) {
  const [page, transactions] = await Promise.all([
    getPage("/api/v1/services", { after: place.query.after }),
    getPage("/api/v1/agent/transactions", { after: place.query.transactions }),
  ]);
  const serviceRows = table(page.data, (service) => service.service_id, {
    Id: (service) => h("span.id", service.service_id),
    Merchant: (service) => service.merchant,
    "Price, in minor units.number": (service) => service.amount_minor.toLocaleString(),
    "Actions.buttons":
      may("owner") && ((service) => dialogButton("Edit", () => changeDialog(service))),
  });
  const transactionRows = table(transactions.data, (made) => made.transaction_id, {
    "Purchase.whole": (made) => link(made.authorization_id),
    Merchant: (made) => made.merchant,
    "Amount.number": (made) => made.currency && money(made.amount_minor, made.currency),
    Status: (made) => badge(made.status),
    "When.time": (made) => made.created_at && moment(made.created_at),
  });
  return [
    heading(
      "Services",
      "A service fixes a merchant and a price, so that an agent can buy it by its id.",
      dialogButton("New service", serviceDialog, { look: "primary" }),
    ),
    page.data.length > 0 ? serviceRows : empty("No services yet"),
    pager(place, page, "service_id"),
    section(
      "Transactions",
      h(
        "p.meta",
        "Purchases that an agent executed through one of semel's adapters. No money moved.",
      ),
      transactions.data.length > 0 ? transactionRows : empty("No transactions yet"),
      pager(place, transactions, "transaction_id", { cursor: "transactions" }),
    ),
  ];
}

function offer() {
  const hint = "A service has no currency. 500 is 5.00 to an agent in USD, and 500 to one in JPY.";
  return [
    text("merchant", "Merchant", { required: true }),
    number("amount_minor", "Price, in minor units", { required: true, min: 1, hint }),
  ];
}

function changeDialog(service) {
  const form = new Form(offer(), service);
  return {
    title: `Edit ${service.service_id}`,
    about: "Purchases that were already made keep their merchant and their amount.",
    form,
    confirm: "Save",
    submit: (_, write) =>
      write("PATCH", `/api/v1/services/${service.service_id}`, form.changes()).then(
        () => `Saved ${service.service_id}.`,
      ),
  };
}

function serviceDialog() {
  return {
    title: "New service",
    about: "A service cannot be removed afterwards.",
    form: new Form([
      text("service_id", "Id", { required: true, hint: "Letters, digits, _ and -." }),
      offer(),
    ]),
    confirm: "Make the service",
    submit: async (values, write) =>
      `Made ${(await write("POST", "/api/v1/services", values)).service_id}.`,
  };
}
