// A page's address is a fragment, such as `#/orders?q=1001`. A *place* is its `path` and `query`.

import { apiKey } from "./session.js";

/** Empty values are left out. */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const address = (path, query) => withQuery(`#/${path}`, query);

/** Changes the address without a new entry in the history, and without loading a page. */
export const rewrite = (fragment) => history.replaceState(null, "", `/console${fragment}`);

/** Takes a key out of the address, and turns a path such as `/console/orders` into a fragment. */
export function tidyAddress() {
  const key = location.hash.startsWith("#key=") && new URLSearchParams(location.hash).get("#key");
  if (key) apiKey.set(key);
  const [, path] = /^\/console\/(.+)/.exec(location.pathname) ?? [];
  if (key || path) rewrite(path ? `#/${path}${location.search}` : "");
}

export function here() {
  const [, path, search] = /^#?\/?([^?]*?)\/?(?:\?(.*))?$/s.exec(location.hash);
  return { path, query: Object.fromEntries(new URLSearchParams(search)) };
}
