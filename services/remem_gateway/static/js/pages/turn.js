// One turn of a model that runs a portfolio alone: what it asked for and why, and the exact prompt and reply.
import { maybe } from "../api.js";
import { banner, box, card, foldedCard, h, intro, pairs, remark, small, soft, table } from "../dom.js";
import { count, dollars, number, percent, price, signed, time } from "../format.js";
import { link } from "../navigation.js";
import { exchangesOf, linkedReply } from "../parts/citations.js";
import { exchangeEntry } from "../parts/opinions.js";
import { FUTURES } from "../venue.js";

export default async function turn(held) {
  const { positions, scores, note, mistakes } = held.answer;
  const { calls, input_tokens: read, output_tokens: written, cost_usd: bill } = held.usage;
  const [portfolio, ranked] = [await standingOf(held), Object.entries(scores).sort((a, b) => b[1] - a[1])];
  const exchanges = exchangesOf(held);
  return [
    box("facts", link(`portfolios/${portfolio}`, portfolio), link(["debates", { portfolio }], "All its turns"), link(["decisions", { portfolio }], "Its decisions")),
    intro(`Turn ${held.id}, ${time(held.time)}`,
      `It took ${count(calls, "call")} to ${held.speakers.join(", ")}, ${number(read + written)} tokens and ${dollars(bill)}.`),
    held.degraded.map((sentence) => banner("", sentence)),
    (positions.length > 0 || !held.failure) && card("What it asked for", positionsAsked(positions, exchanges.at(-1)),
      positions.length > 0 && remark("A coin that it left out stays as it is. Its decisions show what the limits and the market made of this.")),
    mistakes.length > 0 && card("Its mistakes", h("ul", {}, mistakes.map((each) => h("li", {}, each))), remark("Its next prompt tells it so.",
      mistakes.some((each) => each.includes("sold short")) && ` For shorts and leverage, set exchange.venue = "${FUTURES}".`)),
    note && card("Its note for the next turn", h("blockquote", {}, linkedReply(note, exchanges.at(-1)))),
    card("The prompt and the reply", exchanges.length ? exchanges.map(exchangeEntry)
      : remark(held.compacted ? "They are no longer kept, as no fill rested on this turn." : "The model was not called.")),
    ranked.length > 0 && foldedCard(`Its scores for ${count(ranked.length, "coin")}, best first`, pairs(ranked.map(([symbol, score]) => [symbol, signed(score)]))),
  ];
}

/** A turn is kept under its portfolio's name, which may since have passed to a new standing. */
async function standingOf({ portfolio, time: at }) {
  const performance = await maybe("performance", { portfolio, ended: true, points: 2 });
  const wasRunning = ({ started_at: start, ended_at: end }) => Date.parse(start) <= Date.parse(at) && Date.parse(at) <= Date.parse(end);
  return performance?.standings.find(wasRunning)?.portfolio ?? portfolio;
}

function positionsAsked(positions, exchange) {
  const exit = (each, distance, way) =>
    (distance ? [price(Number((each.price * (1 + way * distance)).toPrecision(6))), small(`${percent(distance)} ${way > 0 ? "above" : "below"}`)] : soft("none"));
  return table(positions, [
    ["Symbol", (each) => [h("b", {}, each.symbol), small(`at ${price(each.price)}`)]],
    ["Of equity", (each) => [percent(each.weight), each.weight < 0 && small("short")]],
    ["Stop", (each) => exit(each, each.stop_loss, -Math.sign(each.weight))],
    ["Take-profit", (each) => exit(each, each.take_profit, Math.sign(each.weight))],
    ["Rationale", (each) => linkedReply(each.rationale, exchange), "prose"],
  ], { empty: "No change: every position stays as it is.", stacked: true, key: (each) => each.symbol });
}
