// The forecast trial's entrants. The gateway words every verdict, so that all its readers say the same.
import { banner, box, h, intro, pill, small, soft, table } from "../dom.js";
import { duration, number, signed } from "../format.js";
import { link } from "../navigation.js";
import { wheelColour } from "../theme.js";
import { VERDICT_TONES } from "./standings.js";

const KINDS = { baseline: "a plain rule", memory: "memory", network: "the network", character: "of the debate", model: "a language model", strategy: "a portfolio's own forecast" };

export const score = (value) => (value === null ? "–" : signed(value, 3));

/** Until there are enough rounds, an interval spans all that a score can be. */
export const isBounded = ([low, high]) => low > -1 || high < 1;

/** Each gains `colour(opacity)`, which goes by its name and so outlasts a change of rank. */
export function coloured(items) {
  const names = items.map((each) => each.name).sort();
  return items.map((each) => ({ ...each, colour: (opacity) => wheelColour(names.indexOf(each.name), names.length, opacity) }));
}

export const trialIntro = (board) => intro([board.headline, board.items.length > 0 && board.simulated && [" ", pill("simulated", "accent")]],
  [board.items.length > 0 && `Every ${duration(board.round_ms)}, each entrant ranks the coins, and is scored on what follows. `, board.findings]);

export const simulatedNote = (board) => board.simulated && banner("note", board.simulated);

export const entrantName = ({ name, colour }) =>
  [h("i", { class: "dot", style: { color: colour() } }), link(["forecasts", { entrant: name }], h("b", {}, name))];

function verdict(code, conclusion) {
  const [words, atMost] = conclusion.split(", ");
  return conclusion === "-" ? soft("–") : [pill(words, VERDICT_TONES[code]), atMost && small(atMost.replace("-", "−"))];
}

export const skillTable = (entrants, { cost_bps: cost }) => box("entrants", table(entrants, [
  ["Entrant", (each) => [entrantName(each), small(KINDS[each.kind])]],
  ["Score", (each) => [h("b", {}, score(each.score)), small(isBounded(each.interval) ? each.interval.map(score).join(" to ") : "no interval yet")]],
  ["Break-even fee", ({ break_even_fee_bps: fee }) => (fee === null ? soft("–") : [`${signed(fee, 1).replace("+", "")} bp`, small(`a fill: ${cost} bp`)])],
  ["Rounds", (each) => [number(each.rounds), each.missed > 0 && small(h("span", { class: "warn" }, `${number(each.missed)} missed`))]],
  ["Against chance", (each) => verdict(each.verdict, each.conclusion)],
  ["Against reversal", (each) => verdict(each.against_reversal, each.conclusion_against_reversal)],
], { stacked: true, key: (each) => each.name }));
