// Builds elements. Strings only ever become text nodes, so markup in a headline or a reply stays text.

export const nodesOf = (children) => [children].flat(Infinity)
  .filter((child) => child !== false && child != null && child !== "")
  .map((child) => (child instanceof Node ? child : new Text(child)));

/** `key` names an element among its siblings, so that a refresh finds it again. */
export function h(tag, attributes, ...children) {
  const node = document.createElement(tag);
  node.append(...nodesOf(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on") || name === "key") node[name] = value;
    else if (name === "style") Object.assign(node.style, value);
    else if (name === "value" && tag !== "option") node.value = node.givenValue = value ?? "";
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return node;
}

export const box = (kind, ...children) => h("div", { class: kind, key: kind }, children);
export const soft = (...children) => h("span", { class: "soft" }, children);
export const small = (...children) => h("small", {}, children);
export const text = (...children) => h("p", {}, children);
export const remark = (...children) => h("p", { class: "remark" }, children);
export const pill = (label, tone = "soft") => h("span", { class: `pill ${tone}` }, label);
export const banner = (tone, ...children) => h("p", { class: `banner ${tone}` }, children);
export const tile = (name, value, note) => box("tile", h("span", {}, name), h("strong", {}, value), h("span", {}, note));

/** The top of a page: its title, a sentence or two, and its controls. */
export const intro = (title, sentences, ...controls) =>
  box("heading", box("intro", h("h1", {}, title), sentences && text(sentences)), controls.length > 0 && box("filters", controls));

/** `title` is a name, or a list of the name and what stands beside it. */
export function card(title, ...children) {
  const [name, ...beside] = [title].flat();
  return h("section", { class: "card", key: name }, box("heading", h("h2", {}, name), beside), children);
}

export const foldedCard = (title, ...children) => h("details", { class: "card", key: title }, h("summary", {}, title), children);
export const folded = (title, ...children) => h("details", { class: "more" }, h("summary", {}, title), children);

/**
 * Columns are [title, cell(row), class]. "prose" wraps, "left" aligns left, and a phone leaves "minor" out.
 * A `stacked` table turns each row into a block on a narrow screen.
 */
export function table(rows, columns, { empty = "Nothing yet.", stacked = false, key = (row) => row.id } = {}) {
  if (!rows.length) return remark(empty);
  const shown = columns.filter(Boolean);
  const head = h("tr", {}, shown.map(([title, , kind]) => h("th", { class: kind }, title)));
  const body = rows.map((row) => h("tr", { key: key(row) },
    shown.map(([title, cell, kind]) => h("td", { class: kind, "data-label": title }, cell(row)))));
  return box("scroll", h("table", { class: stacked && "stacked" }, h("thead", {}, head), h("tbody", {}, body)));
}

export const pairs = (rows) =>
  h("table", { class: "pairs" }, h("tbody", {}, rows.filter(Boolean).map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell))))));

/** A stretch of its parent's width, between two points from 0 to 1. */
export function bar(from, to, kind) {
  const [low, high] = [from, to].map((value) => Math.min(Math.max(value, 0), 1)).sort((a, b) => a - b);
  return h("i", { class: kind, style: { left: `${low * 100}%`, width: `${(high - low) * 100}%` } });
}

export const meter = (to, from = 0) => h("span", { class: "meter" }, bar(from, to));

/** Options are values, or [value, label]. */
export const select = (label, value, options, attributes) =>
  h("select", { "aria-label": label, key: label, value, ...attributes }, options.map((option) => {
    const [own, name] = Array.isArray(option) ? option : [option, option];
    return h("option", { value: own, key: own }, name);
  }));
