// A limit or a budget as a bar of what is spent, reserved and available.

import { words } from "../format.js";
import { money } from "../money.js";
import { h } from "./dom.js";

const PERIODS = { day: "today", week: "this week", month: "this month", total: "in all" };

/** `available` is what can really be spent now. Where it is less than the rest, `why` says so. */
export function meter(limit, currency, available, why) {
  const { period, amount_minor: amount, remaining_minor: remaining } = limit;
  const parts = { spent: limit.spent_minor, reserved: limit.reserved_minor, available };
  const used = parts.spent + parts.reserved;
  const whole = Math.max(amount, used, 1);
  const fill = ([part, minor]) => h(`i.${part}`, { style: `width: ${(100 * minor) / whole}%` });
  const figure = ([part, minor]) =>
    h("div", h("dt", h(`i.${part}`), words(part)), h("dd", money(minor, currency)));
  return h(
    "div.meter",
    h("p", h("strong", money(amount, currency)), ` ${PERIODS[period]}`),
    h("div.bar", Object.entries(parts).map(fill)),
    h("dl", Object.entries(parts).map(figure)),
    used > amount && h("p.problem", `Overdrawn by ${money(used - amount, currency)}.`),
    available < remaining && h("p.meta", `${money(remaining, currency)} is unused, but ${why}.`),
  );
}
