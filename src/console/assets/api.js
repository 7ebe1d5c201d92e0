// The public API, with the owner's key. The key lives as long as the tab, and is in no URL.

const TIMEOUT_MS = 30_000;

export const ownerKey = {
  get: () => sessionStorage.getItem("semel-key"),
  set: (key) => sessionStorage.setItem("semel-key", key),
  forget: () => sessionStorage.removeItem("semel-key"),
};

export async function send(method, path, body) {
  const response = await fetch(path, {
    method,
    headers: {
      authorization: `Bearer ${encodeURIComponent(ownerKey.get())}`,
      "content-type": "application/json",
    },
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("semel does not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const message = answer?.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = (path, query) => send("GET", withQuery(path, query));
export const post = (path, body = {}) => send("POST", path, body);

/** `null` if there is no such thing. */
export function find(collection, id) {
  return get(`${collection}/${encodeURIComponent(id)}`).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
}

/** One page of what any of the filters, or the id, matches. */
export async function search(collection, idMember, text, filters) {
  const [named, ...pages] = await Promise.all([
    /^[a-z]+_[0-9a-f]+$/.test(text) ? find(collection, text) : null,
    ...filters.map((filter) => get(collection, { [filter]: text })),
  ]);
  const found = [named, ...pages.flatMap((page) => page.data)].filter(Boolean);
  return { data: [...new Map(found.map((item) => [item[idMember], item])).values()] };
}

/** Empty values are left out. */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
