// A decision's sums in per cent of equity: from the base holding to the target, and on to the position after.
import { bar, box, card, h, pairs, remark, small } from "../dom.js";
import { capital, percent, price, signedPercent, tone, words } from "../format.js";
import { AUTHORS, reason } from "../parts/trades.js";
import { onFutures } from "../venue.js";

// For each step: its name, and a line that explains it.
const STEPS = {
  rule: () => ["Base holding", "The slow trend, sized by volatility"],
  prior: () => ["Base holding", "Sized by the forecast of volatility"],
  strategy: ({ strategy, note }) => (AUTHORS[strategy] ? [`${AUTHORS[strategy]}'s target`]
    : [strategy === "debate" ? "The debate's target" : "The strategy's target", note]),
  position: ({ stop_price: stop, reason: code }) => (stop || code === "liquidation" ? ["Position held", "The strategy is not asked within a bar"] : ["No view", "The position stands as it is"]),
  network: () => ["Network", "What it makes of the market's state"],
  memory: () => ["Memory", "What followed times like this"],
  verdict: () => ["Weekly view", "The characters' vote on daily bars, by rules"],
  risk_forecast: () => ["Risk forecast", "The volatility expected soon"],
  llm: () => ["Model's signal", "A language model's bounded say"],
  tilt: ({ gate }) => ["Policy's tilt", gate?.trust ? `Trusted ${percent(gate.trust, 0)}, as it passed validation` : "Not trusted: no edge in validation"],
  panel: ({ parts }) => ["Rank among the coins",
    `${parts.panel > 0 ? "In the network's better half, so up to doubled" : "In the network's worse half, so sold"}. Its record pays for its trades`],
  limits: ({ reason: code }) => (code === "close_only" ? ["Only closed", "The other side may not be opened now"] : ["Limits", "The caps on exposure"]),
  override: (story) => [`Override: ${reason(story.reason).toLowerCase()}`, overrideNote(story)],
  gap: () => ["Distance to the target"],
  band: (story) => {
    if (story.reason === "order_resting") return ["Already ordered", "Its limit order waits for its price"];
    if (story.action !== "HOLD" || story.reason !== "in_band") return ["Stops short", "Halfway into the band, to save fees"];
    return story.waterfall.band ? ["Not worth a fee", "The position is inside the no-trade band"] : ["Left as it is", "The strategy asked for no new trade"];
  },
  refused: (story) => [`Refused: ${reason(story.reason).toLowerCase()}`, story.checks.find((check) => !check.passed)?.detail],
  funds: () => ["Order size", `What free ${onFutures ? "margin" : "cash"}, the total cap and the exchange's lots allow`],
  unfilled: ({ order_status: status }) => (status === "filled" ? ["Not filled", "Cash fell short at the fill's price"] : [`The order ${status === "expired" ? "expired" : "was cancelled"}`]),
  fee: () => ["Fee", "Paid in the coin bought"],
};

function overrideNote({ stop_price: stop, reason: code, weight }) {
  if (code === "liquidation") return "Equity fell to the maintenance margin";
  if (!stop) return "It outranks the strategy and the band";
  const [gained, lost] = weight < 0 ? ["fell", "rose"] : ["rose", "fell"];
  return `The price ${code === "take_profit" ? `${gained} through the take-profit` : `${lost} to the stop`} at ${price(stop)}`;
}

const waitNote = ({ order_status: status, limit_price: limit }) =>
  status === "pending" && (limit ? `It waits for a price of ${price(limit)}` : "It waits for the next bar");

/** Rows of one decision, with bars on one scale. */
function rowsOf(story) {
  const { decimals, target, position, band, to_target: toTarget, to_order: toOrder } = story.waterfall;
  const levels = [target, position, band?.low ?? 0, band?.high ?? 0, ...[...toTarget, ...toOrder].map((step) => step.level)];
  const [least, most] = [1.04 * Math.min(0, ...levels), 1.04 * Math.max(1e-4, ...levels)];
  const span = (from, to, kind) => bar((from - least) / (most - least), (to - least) / (most - least), kind);
  const row = (kind, [name, note], value, ...bars) => h("tr", { class: kind, key: name },
    h("td", {}, name, note && small(note)), h("td", {}, box("track", least < 0 && span(0, 0, "zero"), bars)), h("td", {}, value));
  const labelOf = (step) => STEPS[step.name]?.(story) ?? [capital(words(step.name))];
  const moved = (kind, label, from, by) => row(kind, label, signedPercent(by, decimals), span(from, from + by, tone(by)));
  return {
    labelOf,
    moved,
    level: (label, value, colour, withBand) =>
      row("level", label, percent(value, decimals), withBand && band && span(band.low, band.high, "band"), span(0, value, colour)),
    change: (step) => moved("change", labelOf(step), step.level - step.change, step.change),
  };
}

const sums = (name, ...rows) => h("table", { class: "waterfall", "aria-label": name }, h("tbody", {}, rows));

export function targetCard(story) {
  const { target, to_target: [first, ...changes] } = story.waterfall;
  const rows = rowsOf(story);
  const numbers = Object.entries(story.numbers);
  return card("What it wanted",
    sums("To the target", rows.level(rows.labelOf(first), first.level, "soft"), changes.map(rows.change), rows.level(["Target"], target, "accent")),
    remark("All in per cent of the portfolio's equity.", onFutures && " A short is negative."),
    numbers.length > 0 && [h("h3", {}, "The strategy's own numbers"), pairs(numbers.map(([name, value]) => [words(name), price(value)]))]);
}

export function tradeCard(story) {
  const { decimals, position, band, order, to_order: toOrder, to_position: toPosition, position_after: after } = story.waterfall;
  const rows = rowsOf(story);
  const bandNote = band && `No-trade band: ${percent(band.low, decimals)} to ${percent(band.high, decimals)}`;
  return card(story.action === "HOLD" || story.fill ? "What it traded" : "What it ordered",
    sums("To the position after",
      rows.level(["Position before", bandNote], position, "soft", true),
      toOrder.map(rows.change),
      rows.moved("level", ["Order", waitNote(story)], position, order),
      toPosition.map(rows.change),
      after !== null && rows.level(["Position after"], after, "accent", true)),
    remark("Valued at the price and the equity of the decision."));
}
