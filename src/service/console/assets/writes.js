// The Idempotency-Key of each write that a dialog sends. A write whose outcome is not known keeps
// its key, also for a later dialog and across a reload, so that trying again never does it twice.

import { send } from "./api.js";

const STORED = "semel-unsettled";
const MOST_UNSETTLED = 100;

/** By path, the key of each POST that has had no answer that tells whether it was done. */
const unsettled = () => new Map(JSON.parse(sessionStorage.getItem(STORED)));

function setUnsettled(path, key) {
  const others = [...unsettled()].filter(([known]) => known !== path);
  const all = key ? [...others, [path, key]] : others;
  sessionStorage.setItem(STORED, JSON.stringify(all.slice(-MOST_UNSETTLED)));
}

// `randomUUID` needs HTTPS.
const newKey = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/** The writes of one dialog. */
export class Writes {
  #keys = new Map();
  /** Whether a write turned out to have been done from an earlier dialog. */
  wasDoneEarlier = false;

  /** As `send`. An edit needs no key from another dialog, since it can safely be made twice. */
  send = async (method, path, body, headers) => {
    const line = `${method} ${path}`;
    const inherited = method === "POST" && !this.#keys.has(line) && unsettled().get(path);
    const key = this.#keys.get(line) ?? (inherited || newKey());
    const note = (key) => method === "POST" && setUnsettled(path, key);
    this.#keys.set(line, key);
    note(key);
    try {
      const answer = await send(method, path, body, { "idempotency-key": key, ...headers });
      this.wasDoneEarlier ||= Boolean(inherited && answer.idempotent_replay);
      note(null);
      return answer;
    } catch (error) {
      // Any other refusal says nothing of an earlier attempt.
      if (error.code !== "idempotency_key_reuse") throw error;
      note(null);
      throw new Error(
        "An earlier attempt, whose answer was lost, went through with what it held then. " +
          "Go back and look before you try again.",
      );
    }
  };
}
