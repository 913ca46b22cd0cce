// The address after the #, which holds the page and its filters, and the way back to a place in a list.
import { h, select, soft } from "./dom.js";

export function currentAddress() {
  const [path, search] = location.hash.slice(2).split("?");
  const [name, item] = path.split("/");
  return { path, name, id: item && encodeURIComponent(item), query: Object.fromEntries(new URLSearchParams(search)) };
}

export function href(path, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${path}${search && `?${search}`}`;
}

/** `to` is a path, or [path, query]. */
export const link = (to, ...children) => h("a", { href: href(...[to].flat()) }, children);

/** Signing in comes back to this page. */
export const signInLink = (label) => h("a", { href: `/login?${new URLSearchParams({ next: `/${location.hash}` })}` }, label);

/** This page with some of its query changed. Any change goes back to the newest items. */
export function withQuery(changes) {
  const { path, query } = currentAddress();
  return href(path, { ...query, cursor: "", ...changes });
}

/** Changes the query without a step in the browser's history, and shows the page for it. */
export function replaceQuery(changes) {
  history.replaceState(history.state, "", withQuery(changes));
  dispatchEvent(new Event("botchange"));
}

/** A menu that keeps its value in the address. */
export const choice = (name, label, current, options, also = {}) =>
  select(label, current, options, { onchange: ({ target }) => { location.hash = withQuery({ ...also, [name]: target.value }); } });

export const symbolChoice = (query, status) => choice("symbol", "Symbol", query.symbol, [["", "All symbols"], ...status.symbols]);

export function pager(page, query, cursorName = "cursor") {
  const older = page.next_cursor && h("a", { href: withQuery({ [cursorName]: page.next_cursor }) }, "Older →");
  const newest = query[cursorName] && h("a", { href: withQuery({ [cursorName]: "" }) }, "← Newest");
  return (older || newest) && h("p", { class: "facts" }, newest, soft(older ? "There are older ones." : "These are the oldest."), older);
}

/** A list that grows at its top. Leaving it by a link pins its rows in the address, for Back to find. */
export function pinnedOnLeaving(page, ...children) {
  const onclick = ({ target }) => {
    if (target.closest("a") && page.items.length) history.replaceState(history.state, "", withQuery({ cursor: page.items[0].id + 1 }));
  };
  return h("div", { key: "list", "data-list": "", onclick }, children);
}

/** Each step in the browser's history keeps how far down its page was. Pages load too late for its own way. */
export function keepScrollPositions() {
  history.scrollRestoration = "manual";
  const keep = () => history.replaceState({ top: scrollY }, "");
  for (const kind of ["click", "change"]) addEventListener(kind, keep, { capture: true });
}
