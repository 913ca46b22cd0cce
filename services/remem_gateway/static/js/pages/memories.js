// Memory: its layers, the precedents of the present, its search, and what Refine has edited.
import { actionButton } from "../actions.js";
import { get, maybe, send } from "../api.js";
import { fadeChart, fillChart } from "../charts/layers.js";
import { box, card, h, intro, pill, remark, soft, table } from "../dom.js";
import { count, number, time } from "../format.js";
import { choice, link, pager, pinnedOnLeaving, signInLink, symbolChoice, withQuery } from "../navigation.js";
import { memoryEntry } from "../parts/memories.js";
import { castOf, newNoteForm, noteControls } from "../parts/notes.js";
import { pathsOf, precedents } from "../parts/precedents.js";

const LISTED = 12;
const PRECEDENTS_DRAWN = 20;

export default async function memories({ query, status, signedIn }) {
  const { layer, kind, symbol, character, listed, q, cursor } = query;
  const filter = { layer, kind, symbol, character, timescale: listed, limit: LISTED, cursor };
  const counted = get("memories/stats");
  const [stats, layers, page, edits, characters, alike] = await Promise.all([
    counted,
    get("memories/layers"),
    q ? get("memories/search", { ...filter, q, as_of: cursor && query.searched }) : get("memories", filter),
    get("memories/edits", { limit: 6, cursor: query.edits }),
    maybe("characters"),
    alikeCard(query, status, counted),
  ]);
  const cast = castOf(status, characters, stats);
  const entries = page.items.map((each) => memoryEntry(each, { weights: stats.search_weights, more: signedIn && noteControls(each, cast) }));
  const { short, middle, long } = stats.layers;
  return [
    intro(count(short + middle + long, "memory", "memories"),
      `What the market did, the news, and what the characters learnt: ${number(short)} in the short layer, which fades fastest, `
      + `${number(middle)} in the middle layer and ${number(long)} in the long layer.`
      + (stats.relative_episodes ? ` Of them, ${number(stats.relative_episodes)} say how a coin did against the panel, and are listed apart.` : "")),
    alike,
    box("columns",
      card("How the layers have filled", fillChart(layers)),
      card("How memories fade", fadeChart(layers), remark(
        "A line is a new memory left alone, and the dots are a sample of the live ones. Being cited for a signal that proves right lifts a memory. "
        + "Faded episodes wait in the middle layer, so that precedents are a fair sample of the past. Your own notes last as long as you chose. ",
        stats.slow_episodes > 0 && `The ${number(stats.slow_episodes)} daily episodes do not fade, and are left out.`))),
    card("Give the characters a note", signedIn ? newNoteForm(cast) : signInLink("Sign in to add, correct or remove notes")),
    card(["Browse and search", soft(q ? `${count(page.total, "match", "matches")}, best first` : "Newest first")],
      box("filters",
        searchForm(q),
        choice("layer", "Layer", layer, [["", "All layers"], ...Object.keys(stats.layers)]),
        choice("kind", "Kind", kind, [["", "All kinds"], ...new Set([...Object.keys(stats.kinds), "note"])]),
        choice("listed", "Timescale of the list", listed, [["", "Short and long term"], ...timescales(stats)]),
        symbolChoice(query, status),
        choice("character", "Character", character, [["", "Anyone's"], ...cast.characters])),
      // Both lists have one key, so that a note that is being corrected stays through a search.
      q ? h("div", { key: "list", "data-list": "" }, entries) : pinnedOnLeaving(page, entries),
      !entries.length && !page.total && remark("No memory matches."),
      q ? matchesPager(page, Number(cursor ?? 0)) : pager(page, query)),
    card("What Refine has edited", remark("Refine tidies memory: it merges duplicates, condenses notable episodes into lessons and retires what keeps proving wrong."),
      editsTable(edits.items, signedIn), pager(edits, query, "edits")),
  ];
}

/** Later pages are of the first one's time, so that no match is skipped or shown twice as new ones come. */
function matchesPager({ items, total, next_cursor: next, searched_at: searched }, skipped) {
  const to = (cursor, label) => h("a", { href: withQuery({ cursor, searched: cursor && searched }) }, label);
  return (next || skipped > 0) && h("p", { class: "facts" },
    skipped > 0 && to(Math.max(Math.min(skipped, total) - LISTED, 0), "← Previous"),
    soft(items.length ? `${number(skipped + 1)} to ${number(skipped + items.length)} of ${number(total)}` : "There are no more."),
    next && to(next, "Next →"));
}

function timescales(stats) {
  return [["fast", "Short term"], ["slow", "Long term"], ...(stats.relative_episodes ? [["relative", "Against the panel"]] : [])];
}

async function alikeCard({ like, at, timescale = "fast" }, status, counted) {
  const symbol = like ?? status.symbols[0];
  const moment = at ?? status.market_time;
  const choices = box("filters",
    at && h("a", { href: withQuery({ at: "" }) }, "Back to now"),
    choice("like", "Like", symbol, [...new Set([...status.symbols, symbol])]),
    choice("timescale", "Timescale", timescale, timescales(await counted)));
  let content;
  try {
    const { items, total } = await get("memories/search", { like: symbol, at: moment, timescale, limit: PRECEDENTS_DRAWN });
    content = items.length ? [
      precedents(items, await pathsOf(symbol, moment, timescale, items), at ? symbol : `${symbol} now`),
      remark(`The nearest of ${count(total, "episode")}${at ? " that had ended by then and that memory still holds" : ""}. `,
        `Their likeness runs from ${[items[0], items.at(-1)].map((each) => number(each.score.relevancy, 2)).join(" to ")}, where 1 is the very same state.`),
    ] : remark(`Memory holds no episode that had ended by ${at ? "then" : "now"}.`);
  } catch (error) {
    content = remark(error.message);
  }
  return card([at ? `Times like ${time(at)}` : "Times like now", choices], content);
}

function searchForm(current) {
  const label = "Search notes and headlines";
  const onsubmit = (event) => {
    event.preventDefault();
    const { q } = event.currentTarget.elements;
    q.value = q.value.trim();
    location.hash = withQuery({ q: q.value, searched: "" });
  };
  return h("form", { class: "filters search", onsubmit },
    h("input", { name: "q", type: "search", value: current, placeholder: label, "aria-label": label }), h("button", {}, "Search"));
}

function editsTable(edits, signedIn) {
  const undo = (edit) => actionButton("Undo", async () => {
    await send("POST", `memories/edits/${edit.id}/undo`);
    return `Brought back ${count(edit.removed.length, "memory", "memories")}.`;
  });
  return table(edits, [
    ["Time", (edit) => time(edit.time)],
    ["Why", (edit) => [pill(edit.operation), ` ${edit.reason}`], "prose"],
    ["Hidden", (edit) => link(`memory/${edit.removed[0]}`, count(edit.removed.length, "memory", "memories"))],
    ["", (edit) => (edit.undone ? "undone" : signedIn && undo(edit))],
  ], { stacked: true });
}
