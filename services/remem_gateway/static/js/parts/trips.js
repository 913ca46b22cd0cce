// Round trips: positions from flat to flat.
import { small, table } from "../dom.js";
import { HOUR, change, duration, price, signed, signedPercent, time } from "../format.js";
import { link } from "../navigation.js";
import { REASONS, reason } from "./trades.js";

const FORCED = ["stop", "trail", "take_profit", "stop_loss", "halt_exit", "flatten", "symbol_removed", "over_limit", "delisted", "redenominated", "closed"];
export const EXITS = {
  strategy: "The strategy sold",
  limit: "Limit order",
  ...Object.fromEntries(FORCED.map((code) => [code, REASONS[code]])),
  too_small: "Too small to sell",
};

const extremes = ({ best_return: best, worst_return: worst }) =>
  (best === null ? "not recorded" : `${signedPercent(best)} / ${signedPercent(worst)}`);

export const tripsTable = (trips, empty = "No position has been closed yet.") => table(trips, [
  ["Symbol", (trip) => link(["market", { symbol: trip.symbol, portfolio: trip.portfolio }], trip.symbol)],
  ["Result", (trip) => [change(trip.net_return), small(signed(trip.profit))]],
  ["Entry", (trip) => [price(trip.entry_price), small(time(trip.opened))]],
  ["Exit", (trip) => [price(trip.exit_price), small(time(trip.closed))]],
  ["Reason", (trip) => EXITS[trip.exit_reason] ?? reason(trip.exit_reason), "left"],
  ["Duration", (trip) => (trip.duration_hours ? duration(trip.duration_hours * HOUR) : "within a bar")],
  ["Best / worst", extremes],
], { empty, stacked: true });
