// Times, counts and codes as people read them.

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
const UNITS = { day: 86_400, hour: 3600, minute: 60, second: 1 };

/** What people put between the entries of a list. */
export const SEPARATOR = /[,;，、]/;

/** The time zone in which moments are shown and typed. */
export const LOCAL_ZONE = MOMENT.resolvedOptions().timeZone;

/** An agent may write a time in a form that the browser cannot read. That stays as it was sent. */
export const moment = (time) =>
  Number.isNaN(Date.parse(time)) ? time : MOMENT.format(new Date(time));

export const minute = (time) => MINUTE.format(new Date(time));

/** For a day such as `2030-01-31`, which is in no time zone. */
export const day = (text) => DAY.format(new Date(text));

export const gap = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

/** 90 reads as `1 minute 30 seconds`. */
export function duration(seconds) {
  let rest = Math.round(seconds);
  const parts = Object.entries(UNITS).map(([unit, length]) => {
    const n = Math.floor(rest / length);
    rest -= n * length;
    return n > 0 && count(n, unit);
  });
  return parts.filter(Boolean).join(" ") || "under a second";
}

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `pending_approval` reads as `Pending approval`. */
export const words = (code) => capitalized(code.replace(/[_.]/g, " ").toLowerCase());

/** Maps each code to its words, as a field's options. */
export const inWords = (codes) => Object.fromEntries(codes.map((code) => [code, words(code)]));

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

/** An entry that has a comma in it is quoted, so that it does not look like two. */
export const listed = (names) =>
  names?.map((name) => (SEPARATOR.test(name) ? `“${name}”` : name)).join(", ");

/** A list in which `null` allows everything, and an empty one allows nothing. */
export const allowed = (names) => (names ? listed(names) || "None at all" : "Any");

/** Names are compared without case and spacing. */
export const folded = (name) => (name ?? "").normalize("NFKC").replace(/\s/g, "").toLowerCase();

/** The key that did something, as in `Kim (approver)`. */
export const actorName = ({ name, role }) =>
  name ? `${name} (${role})` : `An unnamed ${role} key`;
