// A portfolio's open orders.
import { small, table } from "../dom.js";
import { percent, price } from "../format.js";
import { link } from "../navigation.js";

const KINDS = { stop: "Stop", trail: "Trailing stop", take_profit: "Take-profit", stop_loss: "Stop-loss", liquidation: "Liquidation" };

export function orderName({ kind, side, trail }) {
  const name = KINDS[kind] ?? `${kind === "limit" ? "Limit" : "Market"} ${side.toLowerCase()}`;
  return trail ? `${name} ${percent(trail)}` : name;
}

const priceOf = (order) => (order.price ? price(order.price) : order.kind === "market" ? "next price" : "from the entry");

export const ordersTable = ({ name, orders }) => table(orders, [
  ["Symbol", (order) => link(["market", { symbol: order.symbol, portfolio: name }], order.symbol)],
  ["Order", (order) => [orderName(order), order.awaits_entry && small(`once the ${order.side === "SELL" ? "purchase" : "short sale"} fills`)], "left"],
  ["Price", priceOf],
  ["Quantity", (order) => price(order.quantity), "minor"],
], { empty: "No order is open.", key: (order) => `${order.symbol} ${order.kind} ${order.side}` });
