// Builds elements. Strings only ever become text nodes, so markup in a headline or a reply stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const box = (kind, ...children) => h("div", { class: kind }, children);
export const soft = (...children) => h("span", { class: "soft" }, children);
export const remark = (...children) => h("p", { class: "soft" }, children);
export const link = (path, ...children) => h("a", { href: `#/${path}` }, children);
export const pill = (text, tone = "soft") => h("span", { class: `pill ${tone}` }, text);
export const banner = (tone, ...children) => h("p", { class: `banner ${tone}` }, children);

export function card(title, ...children) {
  const [name, ...beside] = [title].flat();
  return h("section", { class: "card" }, box("heading", h("h2", {}, name), beside), children);
}

export const tile = (name, value, note) => box("tile", h("span", {}, name), h("strong", {}, value), h("span", {}, note));

/** Columns are [title, cell(row)], with a third item "prose" for those that wrap. */
export function table(rows, columns, empty = "Nothing yet.") {
  if (!rows.length) return remark(empty);
  const head = h("tr", {}, columns.map(([title, , kind]) => h("th", { class: kind }, title)));
  const body = rows.map((row) => h("tr", {}, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)))));
  return box("scroll", h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

export const pairs = (rows) =>
  box("scroll", h("table", {}, h("tbody", {}, rows.filter(Boolean).map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell)))))));

/** A bar from `from` to `to`, both between 0 and 1. */
export function meter(to, from = 0) {
  const [low, high] = [from, to].map((value) => Math.min(Math.max(value, 0), 1)).sort((a, b) => a - b);
  return h("span", { class: "meter" }, h("i", { style: { left: `${low * 100}%`, width: `${(high - low) * 100}%` } }));
}

/** The address of this page with some of its query changed. Any change goes back to the newest items. */
export function withQuery(changes) {
  const [path, query] = location.hash.split("?");
  const values = { ...Object.fromEntries(new URLSearchParams(query)), cursor: "", ...changes };
  return `${path}?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
}

/** A select that keeps its value in the address. Options are values, or [value, label]. */
export function choice(name, label, current, options, also = {}) {
  const onchange = (event) => { location.hash = withQuery({ ...also, [name]: event.target.value }); };
  return h("select", { "aria-label": label, onchange }, options.map((option) => {
    const [value, text] = Array.isArray(option) ? option : [option, option];
    return h("option", { value, selected: value === (current ?? "") }, text);
  }));
}

export const pager = (page, query) => h("p", { class: "facts" },
  query.cursor && h("a", { href: withQuery({}) }, "← Newest"),
  page.next_cursor && h("a", { href: withQuery({ cursor: page.next_cursor }) }, "Older →"));
