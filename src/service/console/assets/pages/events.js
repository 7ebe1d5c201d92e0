// The event log: every change, and who made it.

import { getPage, getSchema } from "../api.js";
import { actorName, inWords, moment, words } from "../format.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/links.js";
import { choiceFilter, filters, pager, refusedFilters, table, textFilter } from "../ui/lists.js";
import { empty, heading, jsonDetails } from "../ui/widgets.js";

/** By the start of an event's type, the member of its `data` that names what it is about. */
const SUBJECTS = {
  authorization: "authorization_id",
  budget: "budget",
  order: "orderId",
  agent: "agent_id",
  credential: "credential_id",
  task: "task_id",
  envelope: "envelope_id",
  delegation: "delegated_authority_id",
  service: "service_id",
  signal: "signal_id",
  webhook: "webhook_id",
};

export const eventTypes = async () => inWords((await getSchema("EventType")).enum);

export async function events(place) {
  return [
    heading("Events", "Every change and who made it, newest first."),
    filters(place, [
      textFilter(place, "subject", "Id of what it is about"),
      choiceFilter(place, "type", "Type", { "": "Any", ...(await eventTypes()) }),
    ]),
    await results(place).catch(refusedFilters),
  ];
}

async function results(place) {
  const { subject, type, after } = place.query;
  const query = { subject: subject?.toLowerCase(), type, after, order: "newest_first" };
  const page = await getPage("/api/v1/events", query);
  const about = ({ type, data }) => {
    const id = data[SUBJECTS[type.split(".")[0]]];
    // An order has whatever members its merchant sent.
    return id && link(id, type.startsWith("order.") ? null : data.name);
  };
  const rows = table(page.data, (event) => event.event_id, {
    "Event.most": (event) => jsonDetails(words(event.type), event),
    About: about,
    By: ({ actor }) => actor && actorName(actor),
    "When.time": (event) => moment(event.created_at),
  });
  const nothing =
    subject || type
      ? empty("Nothing matches")
      : empty("No events yet", h("p", "Each purchase, order and change of set-up is listed here."));
  return [page.data.length > 0 ? rows : nothing, pager(place, page, "sequence")];
}
