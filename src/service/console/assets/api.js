// The public API, called with the key that signed in.

import { withQuery } from "./address.js";
import { apiKey } from "./session.js";

const TIMEOUT_MS = 30_000;
/** The server looks through 50,000 records for each. */
const REQUESTS_PER_SEARCH = 20;

const PAGE_LENGTH = 25;

/** What the server refused, with its `status`, `code` and `details`. */
class Refusal extends Error {
  constructor(status, { message = `The server answered ${status}.`, code, details = {} } = {}) {
    super(message);
    Object.assign(this, { status, code, details });
  }
}

/** Gives what `read` makes of a successful response. */
async function call(path, { method = "GET", headers, ...options }, read) {
  const doubt = (why) => new Error(`${why}, so this may or may not have been done.`);
  const unanswered = () => {
    throw method === "GET" ? new Error("semel does not answer.") : doubt("semel did not answer");
  };
  const authorization = `Bearer ${encodeURIComponent(apiKey.get())}`;
  const request = { method, headers: { ...headers, authorization }, cache: "no-store", ...options };
  const response = await fetch(path, request).catch(unanswered);
  if (response.ok) return read(response).catch(unanswered);
  const { error } = (await response.json().catch(() => null)) ?? {};
  if (method === "GET" || response.status < 500) throw new Refusal(response.status, error);
  // Such an answer can come after the work is done, as from a gateway that has stopped waiting.
  const failure = doubt(`The answer was ${response.status}`);
  throw error?.message ? new Error(`${error.message} ${failure.message}`) : failure;
}

/** A whole number that JavaScript would round stays as its digits. */
const exact = (_, value, parsed) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (parsed?.source ?? value) : value;

export function send(method, path, body, headers) {
  const request = {
    method,
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
  return call(path, request, async (response) => JSON.parse(await response.text(), exact));
}

export const get = (path, query) => send("GET", withQuery(path, query));

export const getPage = (path, query) => get(path, { limit: PAGE_LENGTH, ...query });

/** The newest 1,000, which is as many as a field offers to choose from. */
export const getChoices = async (path) => (await get(path, { limit: 1000 })).data;

/** It has no time limit, since a report can be long. */
export const getFile = (path, query) => call(withQuery(path, query), {}, (file) => file.blob());

/** `null` if there is no such thing. */
export async function find(collection, id) {
  if (!/^\w+$/.test(id)) return null;
  return get(`${collection}/${id}`).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
}

/** A page of a list with `?search=`. Where the server stops early, this asks it to go on. */
export async function search(path, query) {
  let page = await getPage(path, query);
  for (let asked = 1; asked < REQUESTS_PER_SEARCH; asked++) {
    const limit = PAGE_LENGTH - page.data.length;
    if (!page.searched_to || limit === 0) break;
    const more = await get(path, { ...query, after: page.searched_to, limit });
    const unreadable_rows = (page.unreadable_rows ?? 0) + (more.unreadable_rows ?? 0);
    page = { ...more, data: [...page.data, ...more.data], unreadable_rows };
  }
  return page;
}

let description;

/** The OpenAPI document. */
export async function getDescription() {
  description ??= await get("/openapi.json");
  return description;
}

export const getSchema = async (name) => (await getDescription()).components.schemas[name];
