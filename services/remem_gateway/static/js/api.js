// The gateway's REST routes.

const PATIENCE_MS = 10_000;
/** Testing a model waits for its reply. */
const PATIENCE_FOR_A_CHANGE_MS = 40_000;

/** The bot itself is stopped, hung or out of reach. */
export class Silence extends Error {}

/** The bot answered with an error, whose message is meant for the user. */
export class Refusal extends Error {}

/** This browser has signed out, or its link has been revoked. */
export class SignedOut extends Refusal {}

/** A value that is a list repeats its parameter. */
export function address(path, query = {}) {
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value !== "" && value != null);
  return `/api/v1/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

async function ask(url, options, patienceMs = PATIENCE_MS) {
  let reply, body;
  try {
    reply = await fetch(url, { ...options, signal: AbortSignal.timeout(patienceMs) });
    body = await reply.json();
  } catch {
    throw new Silence("The bot does not answer.");
  }
  if (!reply.ok) throw new (reply.status === 401 ? SignedOut : Refusal)(body.error.message);
  return body;
}

export const get = (path, query) => ask(address(path, query));

/** Null if the service that has the answer is down. The banners say so. */
export const maybe = (path, query) => get(path, query).catch(() => null);

export const send = (method, path, { query, body } = {}) =>
  ask(address(path, query), { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) }, PATIENCE_FOR_A_CHANGE_MS);

/** Follows a list's pages until it ends or `most` items have come. A `next_cursor` is left if it was cut. */
export async function getUpTo(most, path, query) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { ...query, cursor, limit: Math.min(most - items.length, 500) });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && items.length < most);
  return { items, next_cursor: cursor };
}
