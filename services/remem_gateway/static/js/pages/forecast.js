// One forecast: how it ranked the coins, what followed, and what it rested on.
import { get } from "../api.js";
import { banner, box, card, folded, intro, meter, pill, remark, soft, table } from "../dom.js";
import { change, count, percent, signed, time } from "../format.js";
import { link } from "../navigation.js";
import { exchangeEntry } from "../parts/opinions.js";
import { score } from "../parts/skill.js";

const number = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 }).format;

export default async function forecast({ id }) {
  const made = await get(`forecasts/${id}`);
  const { entrant, coins, exchanges, unavailable } = made;
  const planted = coins.filter((each) => made.planted.includes(each.symbol));
  const unscored = coins.some((each) => each.value !== null) ? "The round has not been scored." : "It missed this round.";
  return [
    box("facts", soft(`Forecast ${made.id}`), link(["forecasts", { entrant }], `All of ${entrant}`), link("skill", "Skill")),
    intro(`What ${entrant} expected of the round from ${time(made.time)}`, made.score === null ? unscored
      : `It scored ${score(made.score)}, where +1 is the exact order and 0 is chance. One round's score is mostly luck.`),
    unavailable.length > 0 && banner("", `Not shown, as its service does not answer: ${unavailable.join(", ")}.`),
    planted.length > 0 && banner("note", "The coins that are marked as simulated are made up, and carry a planted effect."),
    card("The coins, best first", coinsTable(made, planted),
      remark("Only the order of the forecast counts. It is scored against the outcome, which is the return over the coin's own volatility.")),
    exchanges.length > 0 && card("The prompts", exchanges.map(exchangeEntry)),
  ];
}

function coinsTable({ coins, memories }, planted) {
  const byId = new Map(memories.map((each) => [each.id, each]));
  return table(coins, [
    ["Coin", (each) => [each.symbol, planted.includes(each) && [" ", pill("simulated", "accent")]]],
    ["Forecast", ({ value }) => (value === null ? soft("left out") : number(value).replace("-", "−"))],
    ["Return", (each) => (each.log_return === null ? soft("–") : change(Math.expm1(each.log_return)))],
    ["Outcome", ({ outcome }) => (outcome === null ? soft("–") : [meter(0.5 + outcome / 6, 0.5), signed(outcome)])],
    coins.some((each) => each.reason) && ["Reason", (each) => each.reason, "prose"],
    coins.some((each) => each.memory_ids.length) && ["Nearest precedents", (each) => precedents(each.memory_ids, byId), "prose"],
  ], { stacked: true, key: (each) => each.symbol });
}

function precedents(ids, byId) {
  const known = ids.map((id) => byId.get(id)).filter(Boolean);
  if (!known.length) return ids.length > 0 && soft("not at hand");
  return folded(count(known.length, "precedent"), known.map(({ id, symbols, time: at, relative_outcome: then }) => box("facts",
    link(`memory/${id}`, `${symbols[0]} at ${time(at)}`), change(Math.expm1(then.log_return)), soft(`ranked above ${percent(then.rank + 0.5, 0)} of the coins`))));
}
