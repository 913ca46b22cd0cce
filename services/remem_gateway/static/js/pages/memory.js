// Memory by layer, its search, and one memory's history.
import { get, maybe, post } from "../api.js";
import { box, card, choice, h, link, pager, pairs, pill, remark, table, tile, withQuery } from "../dom.js";
import { change, number, time } from "../format.js";
import { action, memoryEntry } from "../parts.js";

const LAYERS = { short: "fades in days", middle: "fades in months", long: "fades over a year" };

export async function memories({ query, status, signedIn, refresh }) {
  const { layer, kind, symbol, character, q, like, at } = query;
  const filter = { layer, kind, symbol, character, limit: 20 };
  const [stats, page, edits, cast] = await Promise.all([
    get("memories/stats"),
    q || like ? get("memories/search", { ...filter, q, like, at }) : get("memories", { ...filter, cursor: query.cursor }),
    get("memories/edits", { limit: 6 }),
    maybe("characters"),
  ]);
  const apply = (request) => request.then(() => refresh(), (error) => alert(error.message));
  const title = q ? "Best matches" : like ? `Moments like ${like} ${at ? `at ${time(at)}` : "now"}` : "Newest first";
  return [
    h("h1", {}, `${number(status.counts.memories)} memories`),
    box("tiles", Object.entries(LAYERS).map(([name, note]) => tile(link(`memory?layer=${name}`, `${name} layer`), number(stats.layers[name]), note))),
    box("filters",
      form("Search notes and headlines", q, "Search", (text) => { location.hash = withQuery({ q: text, like: "", at: "" }); }),
      choice("like", "Moments like", like, [["", "Moments like…"], ...status.symbols.map((name) => [name, `Like ${name} now`])], { q: "", at: "" }),
      choice("layer", "Layer", layer, [["", "All layers"], ...Object.keys(LAYERS)]),
      choice("kind", "Kind", kind, [["", "All kinds"], ...Object.entries(stats.kinds).map(([name, total]) => [name, `${name} (${number(total)})`])]),
      choice("symbol", "Symbol", symbol, [["", "All symbols"], ...status.symbols]),
      choice("character", "Character", character, [["", "Anyone's"], ...new Set(cast?.items.map((each) => each.name))])),
    card(title, page.items.length ? page.items.map(memoryEntry) : remark("No memory matches."), pager(page, query)),
    signedIn && card("Give the characters a note", form("Your note", "", "Add", (text) => apply(post("memories", { text })))),
    card("What Refine has edited", table(edits.items, [
      ["Time", (edit) => time(edit.time)],
      ["Why", (edit) => [pill(edit.operation), ` ${edit.reason} `, link(`memory/${edit.removed[0]}`, `${edit.removed.length} hidden`)], "prose"],
      ["", (edit) => (edit.undone ? "undone" : signedIn && h("button", { onclick: () => apply(post(`memories/edits/${edit.id}/undo`)) }, "Undo"))],
    ])),
  ];
}

function form(label, value, verb, submit) {
  const input = h("input", { value, placeholder: label, "aria-label": label });
  const onsubmit = (event) => { event.preventDefault(); submit(input.value.trim()); };
  return h("form", { class: "filters", style: { flex: "1 1 20rem" }, onsubmit }, input, h("button", { class: "primary" }, verb));
}

export async function memory({ id }) {
  const found = await get(`memories/${id}`);
  const { outcome, symbols } = found;
  const alike = outcome && link(`memory?${new URLSearchParams({ like: symbols[0], at: found.time })}`, "Moments like this one");
  return [
    h("h1", {}, `Memory ${found.id}`),
    card(["What it holds", alike], memoryEntry(found)),
    box("columns",
      card("Facts", pairs([
        ["Known from", time(found.known_at)],
        ["Importance, of 100", number(found.importance, 1)],
        outcome && ["Return that followed", change(Math.expm1(outcome.log_return))],
        outcome && ["Deepest dip", `${number(outcome.drawdown_z, 1)} deviations`],
        found.action && ["What the bot did", action(found.action)],
        found.action && ["What that made, of its allotment", change(found.reward)],
      ])),
      card("History", table(found.history.toReversed(), [
        ["Time", (each) => time(each.time)],
        ["Event", (each) => [h("b", {}, each.event), ` ${each.detail}`], "prose"],
      ]))),
  ];
}
