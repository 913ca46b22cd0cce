// Round trips: positions from flat to flat.
import { small, table } from "../dom.js";
import { HOUR, amount, change, duration, price, signed, signedPercent, time } from "../format.js";
import { link } from "../navigation.js";
import { onFutures } from "../venue.js";
import { reason, reasons, sidePill } from "./trades.js";

const FORCED = [
  "stop", "trail", "take_profit", "stop_loss", "liquidation", "halt_exit", "flatten", "manual_exit",
  "symbol_removed", "over_limit", "delisted", "redenominated", "closed",
];
export const exits = () => ({
  strategy: onFutures ? "The strategy closed it" : "The strategy sold",
  limit: "Limit order",
  ...Object.fromEntries(FORCED.filter((code) => code in reasons()).map((code) => [code, reason(code)])),
  ...(!onFutures && { too_small: "Too small to sell" }),
});

const extremes = ({ best_return: best, worst_return: worst }) =>
  (best === null ? "not recorded" : `${signedPercent(best)} / ${signedPercent(worst)}`);

export const tripsTable = (trips, empty = "No position has been closed yet.") => table(trips, [
  ["Symbol", (trip) => [link(["market", { symbol: trip.symbol, portfolio: trip.portfolio, at: trip.closed }], trip.symbol), onFutures && [" ", sidePill(trip.side)]]],
  ["Result", (trip) => [change(trip.net_return), small(signed(trip.profit))]],
  onFutures && ["Funding paid", (trip) => amount(trip.funding)],
  ["Entry", (trip) => [price(trip.entry_price), small(time(trip.opened))]],
  ["Exit", (trip) => [price(trip.exit_price), small(time(trip.closed))]],
  ["Reason", (trip) => exits()[trip.exit_reason] ?? reason(trip.exit_reason), "left"],
  ["Duration", (trip) => (trip.duration_hours ? duration(trip.duration_hours * HOUR) : "within a bar")],
  ["Best / worst", extremes],
], { empty, stacked: true });
