// One debate: each round's opinions, the signals, and the exact prompts.
import { get } from "../api.js";
import { banner, box, card, foldedCard, h, intro, remark } from "../dom.js";
import { count, dollars, number, time } from "../format.js";
import { exchangesOf } from "../parts/citations.js";
import { memoryEntry } from "../parts/memories.js";
import { countedOpinions, exchangeEntry, opinionEntry, verdictOn, voteOf } from "../parts/opinions.js";
import turn from "./turn.js";

/** Each abstention has its reason beside it, too. */
const SAID_BY_THE_FAILURE = /abstained, as|not used/;

export default async function debate({ id }) {
  const held = await get(`debates/${id}`);
  if (held.answer) return turn(held);
  const { calls, input_tokens: read, output_tokens: written, cost_usd: bill } = held.usage;
  return [
    intro(`Debate ${held.id}, ${time(held.time)}`, [
      `Called by ${held.trigger}${held.portfolio ? `, for the portfolio ${held.portfolio}` : ""}. `,
      calls > 0 && `It took ${count(calls, "call")} to the model, ${number(read + written)} tokens and ${dollars(bill)}.`,
    ]),
    held.failure && banner("bad", h("b", {}, "This debate failed. "), held.failure),
    held.degraded.filter((sentence) => !(held.failure && SAID_BY_THE_FAILURE.test(sentence))).map((sentence) => banner("", sentence)),
    held.compacted && banner("note", "This debate is old, so only its signals are kept."),
    held.symbols.map((symbol) => card(symbol, verdictOn(held, symbol), rounds(held, symbol))),
    card("The prompts", held.exchanges.length ? exchangesOf(held).map(exchangeEntry)
      : remark(held.compacted ? "They are no longer kept." : "No model answered in this debate, so there are none.")),
    held.memories.length > 0 && foldedCard(`${count(held.memories.length, "memory", "memories")} cited`, held.memories.map((each) => memoryEntry(each))),
  ];
}

function rounds(held, symbol) {
  const counted = countedOpinions(held, symbol);
  const byRound = Map.groupBy(held.opinions.filter((each) => each.symbol === symbol), (each) => each.round);
  return box("columns", [...byRound].map(([round, opinions]) => box("",
    h("h3", { class: "soft" }, round === 1 ? "Each alone" : "After hearing the others"),
    opinions.map((each) => opinionEntry(each, counted.includes(each) ? voteOf(held, each) : null, held)))));
}
