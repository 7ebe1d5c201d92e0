// The sandbox's verdict, and every attempt under every key.

import { get, getPage } from "../api.js";
import { count, moment } from "../format.js";
import { firstPurchase } from "../ui/curl.js";
import { dialogButton } from "../ui/dialogs.js";
import { h } from "../ui/dom.js";
import { filters, pager, textFilter } from "../ui/lists.js";
import { badge, empty, heading, linkTo, prose, section } from "../ui/widgets.js";
import { resetDialog } from "./controls.js";
import { clockMoves, journalGaps, timelines } from "./timeline.js";

const OPEN_FINDINGS = 3;
const MOST_MOVES = 20;
const VERDICTS = {
  pass: "No retry broke a rule",
  fail: "A retry broke a rule",
  inconclusive: "Too little is known to judge",
};

export async function retries(place) {
  const { q, after } = place.query;
  const [journal, verdict] = await Promise.all([
    getPage("/_sandbox/timelines", { about: q?.trim(), after }),
    get("/_sandbox/verdict"),
  ]);
  const top = [
    heading(
      "Retries",
      "What clients sent, and what became of it.",
      dialogButton("Start again", resetDialog, { look: "danger" }),
    ),
    journalGaps(journal),
  ];
  if (
    verdict.findings.some((finding) => finding.code === "no_traffic") &&
    journal.data.length === 0
  ) {
    const arm = linkTo("controls", "arm a fault");
    const advice = h("p", "Send this twice, or first ", arm, " that loses its answer.");
    return [top, empty("No requests yet", advice, firstPurchase()), moves(journal)];
  }
  return [
    top,
    verdictCard(verdict),
    filters(place, textFilter(place, "q", "Key, id, path or upstream")),
    moves(journal),
    section(
      "Timelines, latest first",
      journal.data.length > 0
        ? timelines(journal, verdict.findings)
        : empty("Nothing matches", h("p", "The text must be whole.")),
      pager(place, journal, "latest_request_id"),
    ),
  ];
}

function moves({ clock_moves: all }) {
  const latest = all.slice(-MOST_MOVES).toReversed();
  return (
    all.length > 0 &&
    h(
      "details",
      h("summary", `The clock has been moved, last to ${moment(latest[0].to)}`),
      h(
        "ul.bare",
        latest.map((move) => h("li", clockMoves([move]))),
      ),
    )
  );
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
