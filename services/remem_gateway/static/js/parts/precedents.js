// Episodes that resemble a moment, as a picture with their list folded under it.
import { maybe } from "../api.js";
import { pathChart } from "../charts/paths.js";
import { folded, remark, table, text } from "../dom.js";
import { change, count, duration, number, time } from "../format.js";
import { link } from "../navigation.js";
import { outcomeOf, standingInPanel } from "./memories.js";

let last = { key: "", at: 0, paths: new Map() };
const FRESH_MS = 20_000;

/** The past does not change, so a page that refreshes every few seconds need not ask each time. */
export function pathsOf(symbol, at, timescale, memories) {
  const query = { symbol, at, timescale, memory: memories.map((each) => each.id) };
  if (last.key !== location.hash || Date.now() - last.at > FRESH_MS) last = { key: location.hash, at: Date.now(), paths: new Map() };
  const key = JSON.stringify(query);
  if (!last.paths.has(key)) last.paths.set(key, maybe("paths", query));
  return last.paths.get(key);
}

/** Every figure here is counted from the list that it stands over. */
export function precedents(memories, paths, presentName) {
  if (!memories.length) return remark("None were recalled.");
  const rose = memories.filter((each) => outcomeOf(each).log_return > 0).length;
  const undrawn = paths ? memories.length - paths.precedents.length : 0;
  return [
    text(`After ${rose} of these ${count(memories.length, "precedent")} the price rose`, paths && ` over the next ${duration(paths.offsets_ms.at(-1))}`, "."),
    paths && (paths.present || paths.precedents.length > 0) && pathChart("Price paths", paths, presentName),
    undrawn > 0 && remark(`${number(undrawn)} of them cannot be drawn, as their candles are not stored.`),
    folded(`List all ${memories.length}${memories[0].score ? ", nearest first" : ""}`, table(memories, [
      ["Moment", (each) => link(`memory/${each.id}`, time(each.time))],
      ["Symbol", (each) => each.symbols[0]],
      memories[0].score ? ["Likeness", (each) => number(each.score.relevancy, 2)] : ["Layer", (each) => each.layer, "minor"],
      ["Then", (each) => change(Math.expm1(outcomeOf(each).log_return))],
      memories[0].relative_outcome
        ? ["Rank", (each) => standingInPanel(each.relative_outcome)]
        : ["Volatility", (each) => `×${number(Math.exp(each.outcome.log_vol_ratio), 2)}`, memories[0].score && "minor"],
    ])),
  ];
}
