// What happened to one authorization or order: its events, and in a sandbox the requests behind
// them.

import { get, getPage } from "../api.js";
import { actorName, moment, words } from "../format.js";
import { session } from "../session.js";
import { h } from "../ui/dom.js";
import { caution, joined, jsonDetails, linkTo, section } from "../ui/widgets.js";
import { timeOf } from "./events.js";
import { journalGaps, timelines } from "./timeline.js";

const MOST_EVENTS = 1000;

let remembered = {};

/** `particulars` says what an event adds to its name. */
export async function story(id, item, particulars) {
  const [events, journal] = await Promise.all([
    eventsOf(id, item),
    session.organization.sandbox && getPage("/_sandbox/timelines", { about: id }),
  ]);
  const step = (event) =>
    h(
      "li",
      { "data-key": event.event_id },
      h(
        "div.line",
        h("strong", words(event.type.replace(/^\w+\./, ""))),
        h("span.meta", joined([event.actor && actorName(event.actor), moment(timeOf(event))])),
      ),
      particulars(event),
    );
  const gaps = journalGaps(journal);
  const more = (text, path, query) => caution(text, " ", linkTo(path, "See them all", query), ".");
  return [
    section(
      "What happened",
      events.has_more && more("These are only the latest events.", "events", { subject: id }),
      h("div.card", h("ol.timeline", events.data.toReversed().map(step))),
    ),
    (journal.data?.length > 0 || gaps.some(Boolean)) &&
      section(
        "Requests",
        gaps,
        journal.has_more && more("These are only the latest requests.", "retries", { q: id }),
        timelines({ ...journal, data: journal.data.toReversed() }),
      ),
    jsonDetails("As JSON", item),
  ];
}

/** This query reads the log back to the subject's time, so it is asked only after a change. */
async function eventsOf(subject, item) {
  const state = JSON.stringify(item);
  // An expiry shows in the status a moment before its event is written.
  if (remembered.state !== state || remembered.events.data[0]?.data.status !== item.status) {
    const query = { subject, order: "newest_first", limit: MOST_EVENTS };
    remembered = { state, events: await get("/api/v1/events", query) };
  }
  return remembered.events;
}
