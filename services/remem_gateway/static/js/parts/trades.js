// Actions, reasons and fills, as several pages show them.
import { pill, small, table } from "../dom.js";
import { capital, number, price, time, words } from "../format.js";
import { link } from "../navigation.js";
import { onFutures } from "../venue.js";

const REASONS = {
  rebalance: "Towards its target",
  tilt: "The policy's tilt",
  in_band: "Near its target",
  limit_order: "Placed a limit order",
  order_resting: "Its limit order waits",
  stop: "Stop",
  trail: "Trailing stop",
  take_profit: "Take-profit",
  stop_loss: "Stop-loss",
  halt_exit: "Sold by the drawdown halt",
  flatten: "You flattened the portfolio",
  manual_exit: "You sold this symbol",
  over_limit: "Over an exposure limit",
  symbol_removed: "Symbol no longer traded",
  delisted: "Delisted",
  redenominated: "Came back as another coin",
  closed: "You closed it at its last price",
  paused: "Paused",
  halted: "Halted",
  daily_loss: "Daily loss limit",
  cooldown: "Cooldown after a sale",
  min_hold: "Minimum hold",
  exposure_limit: "Exposure limit",
  below_minimum: "Order too small",
  not_trading: "Market closed",
  not_traded: "Not among the symbols",
  late: "Late bar",
  warming_up: "No view yet",
  no_model: "No trained model",
  model_silent: "The model is silent",
  awaits_agent: "Awaits its agent",
  strategy_failed: "Strategy failing",
};

const ON_FUTURES = {
  halt_exit: "Closed by the drawdown halt",
  manual_exit: "You closed this symbol",
  cooldown: "Cooldown after reducing",
  close_only: "Closed, and could not flip",
  liquidation: "Liquidated",
};

export const reasons = () => (onFutures ? { ...REASONS, ...ON_FUTURES } : REASONS);

/** By strategy: who gives the answers, and the reasons for them. */
export const AUTHORS = { model: "The model", external: "The agent" };

export const reason = (code) => reasons()[code] ?? capital(words(code));

export function action(name) {
  if (!name) return pill("abstained", "warn");
  return pill(words(name), /BUY|increase/.test(name) ? "up" : /SELL|decrease/.test(name) ? "down" : "soft");
}

/** What became of a decision's order. */
export const orderStatus = (status) => status && pill(status, { filled: "accent", pending: "soft" }[status] ?? "warn");

/** A symbol without its dollar coin, where space is short. */
export const coin = (symbol) => symbol.replace(/(?<=.)(USDT|USDC|FDUSD)$/, "");

/** What a fill on margin did, such as "closed a short". Null on spot. */
export function effectOf({ side, effect, priced_by: pricedBy }) {
  const [towards, against] = side === "BUY" ? ["long", "short"] : ["short", "long"];
  if (pricedBy === "liquidation") return `${against} liquidated`;
  return effect && {
    open: `opened a ${towards}`, add: `added to a ${towards}`, reduce: `reduced a ${against}`, close: `closed a ${against}`, flip: `flipped to ${towards}`,
  }[effect];
}

export const sidePill = (side) => pill(side, side === "short" ? "violet" : "accent");

export const fillsTable = (fills, empty = "No fills yet.") => table(fills, [
  ["Time", (fill) => (fill.decision_id ? link(`decisions/${fill.decision_id}`, time(fill.time)) : time(fill.time))],
  ["Side", (fill) => [action(fill.side), fill.effect && small(effectOf(fill))], "left"],
  ["Symbol", (fill) => fill.symbol, "left"],
  ["Price", (fill) => price(fill.price), "minor"],
  ["Value", (fill) => number(fill.quantity * fill.price, 2)],
  ["Fee and slippage", (fill) => number(fill.cost, 2), "minor"],
], { empty });
