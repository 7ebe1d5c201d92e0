// The page of one authorization or order: how it stands, its events and the requests behind them.

import { get } from "./api.js";
import { h } from "./dom.js";
import { moment, words } from "./format.js";
import { timelines } from "./timeline.js";
import { badge, heading, json, section } from "./widgets.js";

let remembered = {};

export async function story({ organization }, id, item, { title, actions, summary }) {
  const [events, requests] = await Promise.all([
    eventsOf(id, item),
    organization.sandbox ? requestsFor(id) : [],
  ]);
  const step = ({ event_id, type, created_at, data }) =>
    h(
      "li",
      { "data-key": event_id },
      h(
        "div.line",
        h("strong", words(type)),
        badge(data.status),
        h("span.meta", moment(created_at)),
      ),
    );
  return [
    h("div.split", heading(title, h("span.id", id)), h("div.actions", actions)),
    h("div.card", summary),
    section("Events", h("div.card", h("ol.timeline", events.map(step)))),
    requests.length > 0 && section("Requests", timelines(requests)),
    h("details", h("summary", "As JSON"), json(item)),
  ];
}

export function notFound({ path }) {
  const back = h("a", { href: `#/${path}` }, `See all ${path}`);
  return heading("Not found", ["This organization has nothing with that id. ", back, "."]);
}

/** This query reads the log from the subject's time on, so it is asked only after a change. */
async function eventsOf(subject, item) {
  const state = JSON.stringify(item);
  // An expiry shows in the status a moment before its event is written.
  if (remembered.state !== state || remembered.events.at(-1)?.data.status !== item.status) {
    remembered = { state, events: (await get("/api/v1/events", { subject, limit: 1000 })).data };
  }
  return remembered.events;
}

async function requestsFor(id) {
  const { data } = await get("/_sandbox/requests", { limit: 1000 });
  const isAbout = (entry) => entry.subject_id === id || entry.path.includes(id);
  const keys = new Set(data.filter((entry) => entry.key && isAbout(entry)).map((e) => e.key));
  return data.filter((entry) => entry.method !== "GET" && (isAbout(entry) || keys.has(entry.key)));
}
