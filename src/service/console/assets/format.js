// Times, counts and codes as people read them.

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const UNITS = { day: 86_400, hour: 3600, minute: 60, second: 1 };

/** The time zone in which moments are shown and typed. */
export const LOCAL_ZONE = MOMENT.resolvedOptions().timeZone;

/** An agent may write a time in a form that the browser cannot read. That stays as it was sent. */
export const moment = (time) =>
  Number.isNaN(Date.parse(time)) ? time : MOMENT.format(new Date(time));

export const minute = (time) => MINUTE.format(new Date(time));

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

/** A list in which `null` allows everything, and an empty one allows nothing. */
export const allowed = (names) => (names ? names.join(", ") || "None at all" : "Any");

/** The key that did something, as in `Kim (approver)`. */
export const actorName = ({ name, role }) =>
  name ? `${name} (${role})` : `An unnamed ${role} key`;
