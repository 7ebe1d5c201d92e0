// The journal as one timeline for each key.

import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { count, gap, moment } from "./format.js";
import { badge, json, subjectLink } from "./widgets.js";

export const PHASES = {
  before: "before it starts",
  in_flight: "in flight",
  after_commit: "after the commit",
};
export const ACTIONS = {
  close: "Connection closed",
  reset: "Connection reset",
  cut: "Answer cut in half",
  stall: "Answer stalled halfway",
  error: "Error injected",
  delay: "Delayed",
  hold: "Held",
  repeat_webhook: "Webhook sent twice",
  reorder_webhook: "Webhook sent out of order",
};

/** `entries` are newest first. Requests with no key belong together if they are the same. */
export function timelines(entries, findings = []) {
  const groups = new Map();
  for (const entry of entries) {
    const name = JSON.stringify([
      entry.upstream,
      entry.key ?? [entry.method, entry.path, entry.body],
    ]);
    groups.set(name, [entry, ...(groups.get(name) ?? [])]);
  }
  return h(
    "div.stack",
    [...groups].map(([name, attempts]) => timeline(name, attempts, findings)),
  );
}

function timeline(name, attempts, findings) {
  const [{ key, method, path, upstream, created_at }] = attempts;
  const request = upstream ? `${method} ${path} at ${upstream}` : `${method} ${path}`;
  const isMine = (id) => attempts.some((entry) => entry.request_id === id);
  const found = findings.filter((finding) => finding.request_ids.some(isMine));
  const codes = new Map(found.map(({ code, severity }) => [code, badge(severity, code)]));
  const title = key ? h("a", { href: withQuery("#/retries", { q: key }) }, key) : "No key";
  return h(
    "article.card",
    { "data-key": name },
    h("div.line", h(key ? "h3.id" : "h3", title), [...codes.values()]),
    h("p.meta", `${request} · ${count(attempts.length, "attempt")} · ${moment(created_at)}`),
    h(
      "ol.timeline",
      attempts.map((entry, index) => attempt(entry, attempts[index - 1])),
    ),
  );
}

function attempt(entry, previous) {
  const { result, status, fault, differing_fields: differing } = entry;
  const waited = previous && entry.offset_ms - previous.offset_ms - (previous.duration_ms ?? 0);
  const isNewBody = entry.body && JSON.stringify(entry.body) !== JSON.stringify(previous?.body);
  const isRunning = entry.duration_ms === null;
  const heard = status ?? (isRunning ? "No answer yet" : "No answer");
  const about = status && status < 300 ? entry.decision : entry.code;
  return h(
    entry.committed ? "li.committed" : "li",
    { "data-key": entry.request_id },
    h(
      "div.line",
      h("span.gap", previous ? (waited < 0 ? "meanwhile" : `+${gap(waited)}`) : "first"),
      h("strong", heard, about && ` ${about}`),
      result && badge(result),
      fault && badge("warning", `${ACTIONS[fault]} ${PHASES[entry.fault_when]}`),
      h("span.meta", entry.committed ? "Committed" : "Wrote nothing"),
      entry.subject_id &&
        (entry.upstream ? h("span.id", entry.subject_id) : subjectLink(entry.subject_id)),
    ),
    differing && h("p", "Differs in ", h("code", differing.join(", ") || "its body")),
    isNewBody && h("details", h("summary", "Body"), json(entry.body)),
  );
}
