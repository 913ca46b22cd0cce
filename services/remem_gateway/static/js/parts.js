// Pieces that several pages show.
import { box, h, link, meter, pill, soft, table } from "./dom.js";
import { change, number, percent, price, signed, time, words } from "./format.js";

export function action(name) {
  const tone = /BUY|increase/.test(name) ? "up" : /SELL|decrease/.test(name) ? "down" : "soft";
  return pill(name ? words(name) : "abstained", name ? tone : "warn");
}

export const fillsTable = (fills) => table(fills, [
  ["Time", (fill) => link(`decisions/${fill.decision_id}`, time(fill.time))],
  ["Symbol", (fill) => fill.symbol],
  ["Side", (fill) => action(fill.side)],
  ["Quantity", (fill) => price(fill.quantity)],
  ["Price", (fill) => price(fill.price)],
  ["Cost", (fill) => number(fill.cost, 2)],
], "No fills yet.");

export const scoreParts = (score) => box("facts soft",
  ["relevancy", "recency", "importance"].map((part) => h("span", {}, `${part} `, meter(score[part]), number(score[part], 2))),
  h("b", {}, `score ${number(score.total, 2)}`));

export const memoryEntry = (memory) => h("article", { class: "entry" },
  box("facts",
    link(`memory/${memory.id}`, `Memory ${memory.id}`),
    pill(memory.layer, { short: "c4", middle: "c0", long: "c3" }[memory.layer]),
    pill(memory.kind),
    !memory.live && pill("no longer recalled", "warn"),
    soft([time(memory.time), memory.symbols.join(" "), memory.character, memory.source].filter(Boolean).join(" · ")),
    memory.outcome && change(Math.expm1(memory.outcome.log_return))),
  h("p", {}, memory.text),
  memory.score && scoreParts(memory.score));

export const opinionEntry = (opinion) => h("article", { class: "entry" },
  box("facts",
    h("b", {}, opinion.character),
    action(opinion.action),
    opinion.action && soft(`${percent(opinion.confidence, 0)} sure · vote weight ${number(opinion.weight, 2)}`),
    pill(opinion.speaker)),
  opinion.rationale && h("p", {}, opinion.rationale),
  opinion.feedback && h("p", { class: "soft" }, `To the others: ${opinion.feedback}`),
  opinion.cited.length > 0 && box("facts", soft("Cites"), opinion.cited.map((id) => link(`memory/${id}`, `memory ${id}`))));

export function review(found) {
  if (!found) return soft("Not judged yet.");
  const [text, tone] = found.right === null ? ["not scored", "soft"] : found.right ? ["right", "up"] : ["wrong", "down"];
  return h("span", {}, "The price then moved ", change(Math.expm1(found.log_return)), " ", pill(text, tone));
}

export function verdictOn(debate, symbol) {
  const verdict = debate.verdicts.find((each) => each.symbol === symbol);
  if (!verdict) return h("p", { class: "soft" }, "No verdict was reached.");
  return [
    h("p", {}, action(verdict.action), " ", verdict.text),
    box("facts",
      soft(`Stance ${signed(verdict.stance)} · confidence ${percent(verdict.confidence, 0)} · disagreement ${number(verdict.disagreement, 2)}`),
      review(debate.reviews.find((each) => each.symbol === symbol))),
  ];
}

const FEATURES = {
  return: "Return over {}, in deviations",
  vol: "Volatility over {}, against the day's (log)",
  range: "Range over {}, against the day's (log)",
  volume: "Volume over {}, against the week's (log)",
};

export function stateTable(state) {
  const rows = Object.entries(state).filter(([name]) => name.split("_")[0] in FEATURES);
  const label = (name) => name === "vol_level" ? "The day's volatility, against a typical one (log)"
    : FEATURES[name.split("_")[0]].replace("{}", name.split("_")[1]);
  return table(rows, [
    ["Feature", ([name]) => label(name)],
    ["Value", ([, value]) => [meter(0.5 + value / 6, 0.5), signed(value)]],
  ], "There were too few recent bars to describe the market.");
}
