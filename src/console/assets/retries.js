// The sandbox's verdict, and every attempt under every key.

import { get } from "./api.js";
import { firstPurchase } from "./authorizations.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { searchForm } from "./forms.js";
import { timelines } from "./timeline.js";
import { badge, empty, heading, pager, prose, section } from "./widgets.js";

const OPEN_FINDINGS = 3;
const VERDICTS = {
  pass: "No retry broke a rule",
  fail: "A retry broke a rule",
  inconclusive: "Too little is known to judge",
};

export async function retries(place) {
  const { q: key, after } = place.query;
  const [journal, verdict] = await Promise.all([
    get("/_sandbox/requests", { key, after, limit: 60 }),
    get("/_sandbox/verdict"),
  ]);
  const top = heading("Retries", "What clients sent, and what became of it.");
  if (verdict.findings.some((finding) => finding.code === "no_traffic")) {
    const arm = h("a", { href: "#/controls" }, "arm a fault");
    const advice = h("p", "Send this twice, or first ", arm, " that loses its answer.");
    return [top, empty("No requests yet", advice, firstPurchase())];
  }
  return [
    top,
    verdictCard(verdict),
    section(
      "By key",
      searchForm(place, "Idempotency-Key"),
      journal.data.length > 0
        ? timelines(journal.data, verdict.findings)
        : empty("Nothing matches", h("p", "Search for a whole key.")),
      pager(place, journal, "request_id"),
    ),
  ];
}

function verdictCard({ verdict, findings, effects }) {
  const made = Object.entries(effects).map(([things, n]) =>
    count(n, things.slice(0, -1).replace("_", " ")),
  );
  const list = (some) => h("ul.findings", some.map(finding));
  const rest = findings.slice(OPEN_FINDINGS);
  return h(
    `section.card.verdict.${verdict}`,
    h("div.line", badge(verdict), h("h2", VERDICTS[verdict]), h("span.meta", made.join(" · "))),
    list(findings.slice(0, OPEN_FINDINGS)),
    rest.length > 0 && h("details", h("summary", count(rest.length, "more finding")), list(rest)),
  );
}

function finding({ code, severity, message, fix }) {
  return h(
    "li",
    h("p", badge(severity, code), " ", prose(message)),
    h("p.meta", "Fix: ", prose(fix)),
  );
}
