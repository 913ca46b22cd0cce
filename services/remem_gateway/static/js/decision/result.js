// A decision's fill, and what the price did next.
import { card, pairs, remark } from "../dom.js";
import { change, gain, number, price, time } from "../format.js";

const PRICED_BY = {
  quote: ["At the live quote", "Middle of the quote"],
  open: ["At the next bar's open", "The bar's open"],
  last: ["At the last known price", "Last price"],
};

export function fillCard({ fill, stop_price: stop }) {
  if (!fill) return null;
  const [how, reference] = PRICED_BY[fill.priced_by];
  return card("The fill", pairs([
    [how, time(fill.time)],
    [fill.side === "BUY" ? "Bought" : "Sold", `${price(fill.quantity)} at ${price(fill.price)}`],
    [reference, price(fill.reference_price)],
    stop && ["Stop price", price(stop)],
    ["Exchange's fee", `${price(fill.fee)} ${fill.fee_asset}`],
    ["Fees with spread and slippage", number(fill.cost, 2)],
    fill.side === "SELL" && ["Realised result", gain(fill.realised)],
  ]));
}

export const outcomeCard = ({ outcome }) => card("How it turned out", outcome ? pairs([
  [outcome.complete ? `Price by ${time(outcome.time)}` : `So far, until ${time(outcome.due_at)}`, [`${price(outcome.price)} `, change(outcome.change)]],
  ["Lowest on the way", change(outcome.lowest)],
  ["Highest on the way", change(outcome.highest)],
]) : remark("No later bar has closed yet."));
