// The gateway's REST routes.

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  return `/api/v1/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

async function ask(url, options) {
  const reply = await fetch(url, options).catch(() => {
    throw new Error("The bot does not answer. This page goes on by itself when it is back.");
  });
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error.message);
  return body;
}

export const get = (path, query) => ask(address(path, query));

export const post = (path, body) =>
  ask(address(path), { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

/** Null if the service that has the answer is down. The banners say so. */
export const maybe = (path, query) => get(path, query).catch(() => null);
