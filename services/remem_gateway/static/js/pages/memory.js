// One memory, and what has happened to it.
import { get, maybe } from "../api.js";
import { pathChart } from "../charts/paths.js";
import { box, card, h, intro, pairs, table } from "../dom.js";
import { change, number, time } from "../format.js";
import { link } from "../navigation.js";
import { memoryEntry, memoryName, outcomeOf, standingInPanel } from "../parts/memories.js";
import { castOf, noteControls } from "../parts/notes.js";
import { pathsOf } from "../parts/precedents.js";
import { action } from "../parts/trades.js";

export default async function memory({ id, status, signedIn }) {
  const [found, characters, stats] = await Promise.all([get(`memories/${id}`), maybe("characters"), get("memories/stats")]);
  const { timescale, symbols: [symbol] } = found;
  const outcome = outcomeOf(found);
  const paths = outcome && await pathsOf(symbol, found.time, timescale, []);
  const alike = outcome && link(["memory", { like: symbol, at: found.time, timescale }], "Times like this one");
  return [
    intro(memoryName(found)),
    card(["What it holds", alike],
      memoryEntry(found, { more: signedIn && noteControls(found, castOf(status, characters, stats)) }),
      paths?.present && pathChart("Price path", paths, symbol)),
    box("columns",
      card("Facts", pairs([
        ["Known from", time(found.known_at)],
        ["Importance, of 100", number(found.importance, 1)],
        outcome && ["Return that followed", change(Math.expm1(outcome.log_return))],
        found.outcome && ["Deepest dip", `${number(outcome.drawdown_z, 1)} deviations`],
        found.relative_outcome && ["Rank that followed", standingInPanel(outcome)],
        found.action && ["What main did", action(found.action)],
        found.action && ["What that made, of the symbol's share", change(found.reward)],
      ])),
      card("History", table(found.history.toReversed(), [
        ["Time", (each) => time(each.time)],
        ["Event", (each) => [h("b", {}, each.event), ` ${each.detail}`], "prose"],
      ], { stacked: true }))),
  ];
}
