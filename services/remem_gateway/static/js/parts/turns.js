// The turns of a model that runs a portfolio alone, and what it was told to do.
import { box, card, h, pill, remark, small, soft, table } from "../dom.js";
import { count, dollars, percent, time } from "../format.js";
import { link } from "../navigation.js";
import { coin } from "./trades.js";

const POSITIONS_IN_A_ROW = 8;

export function exitsInWords({ weight, stop_loss: stop, take_profit: takeProfit }) {
  const [worse, better] = weight < 0 ? ["above", "below"] : ["below", "above"];
  return `${stop ? `a stop ${percent(stop)} ${worse} the price` : "no stop"} and ${takeProfit ? `a take-profit ${percent(takeProfit)} ${better}` : "no take-profit"}`;
}

export const turnsTable = (turns) => table(turns.filter((each) => each.answer), [
  ["Time", (each) => link(`debates/${each.id}`, time(each.time))],
  ["It asked for", asked, "left wraps"],
  ["Its note", (each) => each.answer.note, "prose"],
  ["Cost", (each) => [dollars(each.usage.cost_usd), small(count(each.usage.calls, "call"))]],
], { empty: "It has had no turn yet.", stacked: true });

function asked(turn) {
  if (turn.failure) return [pill("no usable answer", "warn"), small(turn.failure)];
  const { positions, mistakes } = turn.answer;
  const shown = positions.slice(0, POSITIONS_IN_A_ROW).map(({ symbol, weight }) => pill(`${coin(symbol)} ${percent(weight, 0)}`, weight > 0 ? "accent" : weight ? "violet" : "soft"));
  return box("facts", shown.length ? shown : soft("no change"), positions.length > shown.length && `and ${positions.length - shown.length} more`,
    mistakes.length > 0 && pill(count(mistakes.length, "mistake"), "warn"));
}

export function instructionsCard({ instructions, instructions_file: file }) {
  const without = file ? `They are in the file ${file}. Each turn's prompt has them word for word.` : "It has none, and is left to its own judgement.";
  return card("Its instructions", instructions ? h("blockquote", { class: "long" }, instructions) : remark(without));
}
