// The journal as timelines: the attempts under one key at one API, from the first.

import { count, duration, gap, moment, words } from "../format.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { badge, caution, joined, jsonDetails, linkTo } from "../ui/widgets.js";
import { ACTIONS, PHASES } from "./faults.js";

const WROTE = {
  effect: "Committed",
  key: "Changed nothing",
  key_for_existing: "Already existed, so nothing was made",
  nothing: "Wrote nothing",
};

/** Says where the journal lacks requests, since a timeline may then not start at its beginning. */
export function journalGaps({ restarted_at, dropped }) {
  const doubt = "A timeline may lack its first attempts, and the verdict does not cover them.";
  return [
    restarted_at &&
      caution(
        `The sandbox restarted on ${moment(restarted_at)}, and lost its earlier journal. ${doubt}`,
      ),
    dropped > 0 &&
      caution(
        `The journal was full, and dropped its oldest ${count(dropped, "request")}. ${doubt}`,
      ),
  ];
}

/** Moves that came one after another, told as one. */
export function clockMoves(moves) {
  const ms = moves.reduce((all, { from, to }) => all + Date.parse(to) - Date.parse(from), 0);
  return `The clock was moved forward by ${duration(ms / 1000)}, to ${moment(moves.at(-1).to)}.`;
}

export function timelines(journal, findings = []) {
  return h(
    "div.stack",
    journal.data.map((one) => timeline(one, journal, findings)),
  );
}

const requestLine = ({ method, path }) => `${method} ${path}`;

function timeline({ attempts, attempt_count }, journal, findings) {
  const [first] = attempts;
  const { key, upstream } = first;
  const isMine = (id) => attempts.some((entry) => entry.request_id === id);
  const found = findings.filter((finding) => finding.request_ids.some(isMine));
  const codes = new Map(found.map(({ code, severity }) => [code, badge(severity, code)]));
  const title = key ? h("h3.id", linkTo("retries", key, { q: key })) : h("h3", "No key");
  const request = `${requestLine(first)}${upstream ? ` at ${upstream}` : ""}`;
  const start = journal.restarted_at || journal.dropped > 0 ? "oldest kept" : "first";
  const rows = attempts.map((entry, index) => [
    index > 0 && between(attempts[index - 1], entry, journal.clock_moves),
    attempt(entry, attempts[index - 1], attempts, start),
  ]);
  return h(
    "article.card",
    { "data-key": first.request_id },
    h("div.line", title, [...codes.values()]),
    h("p.meta", joined([request, count(attempt_count, "attempt"), moment(first.created_at)])),
    h("ol.timeline", rows),
  );
}

/** What happened between two attempts that are shown. Requests' ids sort by their arrival. */
function between(earlier, later, moves) {
  const omitted = later.number - earlier.number - 1;
  const mine = moves.filter(
    ({ request_id: id }) => earlier.request_id < id && id < later.request_id,
  );
  return [
    omitted > 0 && h("li.aside", `${count(omitted, "more attempt")}, not shown.`),
    mine.length > 0 && h("li.aside", clockMoves(mine)),
  ];
}

/** `start` stands in place of the wait before the first one. */
function attempt(entry, previous, all, start) {
  const { result, status, fault, upstream, subject_id: subject } = entry;
  const heard = status ?? (entry.duration_ms === null ? "No answer yet" : "No answer");
  // The client of an upstream gets that API's own error, and never sees semel's code for it.
  const about = !upstream && (status && status < 300 ? entry.decision : entry.code);
  const isDryRun = !upstream && entry.body?.mode === "dry_run" && entry.wrote !== "effect";
  const isNewBody = entry.body && JSON.stringify(entry.body) !== JSON.stringify(previous?.body);
  const isElsewhere = requestLine(entry) !== requestLine(all[0]);
  return h(
    entry.wrote === "effect" ? "li.attempt.committed" : "li.attempt",
    { "data-key": entry.request_id },
    h(
      "div.line",
      h("span.gap", previous ? wait(previous, entry) : start),
      h("strong", heard, about && ` ${about}`),
      result && badge(result),
      upstream && entry.code && h("span.meta", words(entry.code)),
      fault && badge("warning", `${ACTIONS[fault]} ${PHASES[entry.fault_when]}`),
      h("span.meta", isDryRun ? "Dry run, so nothing was reserved" : WROTE[entry.wrote]),
      subject && (upstream ? h("span.id", subject) : link(subject)),
    ),
    isElsewhere && h("p", "Sent as ", h("code", requestLine(entry))),
    entry.differing_fields &&
      differences(
        entry,
        all.find((one) => one.request_id === entry.differs_from),
      ),
    isNewBody && jsonDetails("Body", entry.body),
  );
}

function wait(previous, entry) {
  if (previous.number !== entry.number - 1) return "later";
  const ms = entry.offset_ms - previous.offset_ms - (previous.duration_ms ?? Infinity);
  return ms < 0 ? "meanwhile" : `+${gap(ms)}`;
}

/** `original` is the request that has the key, if it is shown. */
function differences({ differing_fields: paths, body }, original) {
  if (paths.length === 0)
    return h("p", "It differs from a request that the journal does not have.");
  const at = (body, path) =>
    JSON.stringify(path.split(".").reduce((value, step) => value?.[step], body));
  const shown = (value) => (value ? h("code", value) : "absent");
  return paths.map((path) => {
    const [was, is] = [at(original?.body, path), at(body, path)];
    const values = original?.body &&
      body &&
      was !== is && [": it was ", shown(was), ", and is now ", shown(is)];
    return h("p", "Differs in ", h("code", path), values);
  });
}
