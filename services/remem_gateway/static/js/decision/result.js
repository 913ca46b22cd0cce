// A decision's fill, and what the price did next.
import { card, pairs, remark } from "../dom.js";
import { change, gain, number, price, time } from "../format.js";

const PRICED_BY = {
  quote: ["At the live quote", "Middle of the quote"],
  open: ["At the next bar's open", "The bar's open"],
  last: ["At the last known price", "Last price"],
  limit: ["By its limit order, in the bar of", "The limit, or a better open"],
  stop: ["By a stop, in the bar of", "The stop, or a lower open"],
  take_profit: ["By a take-profit, in the bar of", "The take-profit, or a higher open"],
  liquidation: ["By a liquidation, in the bar of", "Where the margin ran out"],
};

const OF_A_SHORT = { stop: "The stop, or a higher open", take_profit: "The take-profit, or a lower open" };

export function fillCard({ fill, stop_price: stop, limit_price: limit }) {
  if (!fill) return null;
  const [how, reference] = PRICED_BY[fill.priced_by];
  const realises = fill.effect ? !["open", "add"].includes(fill.effect) : fill.side === "SELL";
  return card("The fill", pairs([
    [how, time(fill.time)],
    [fill.side === "BUY" ? "Bought" : "Sold", `${price(fill.quantity)} at ${price(fill.price)}`],
    [(fill.side === "BUY" && OF_A_SHORT[fill.priced_by]) || reference, price(fill.reference_price)],
    stop && [fill.priced_by === "take_profit" ? "Take-profit price" : "Stop price", price(stop)],
    limit && ["Limit price", price(limit)],
    [fill.priced_by === "liquidation" ? "Liquidation fee" : "Exchange's fee", `${price(fill.fee)} ${fill.fee_asset}`],
    ["Fee, spread and slippage together", number(fill.cost, 2)],
    realises && [fill.effect ? "Realised result, before funding" : "Realised result", gain(fill.realised)],
  ]));
}

export const outcomeCard = ({ outcome }) => card("How it turned out", outcome ? pairs([
  [outcome.complete ? `Price by ${time(outcome.time)}` : `So far, until ${time(outcome.due_at)}`, [`${price(outcome.price)} `, change(outcome.change)]],
  ["Lowest on the way", change(outcome.lowest)],
  ["Highest on the way", change(outcome.highest)],
]) : remark("No later bar has closed yet."));
