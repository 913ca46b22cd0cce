// A portfolio's decisions, holds included.
import { address, get } from "../api.js";
import { box, card, h, intro, remark, table } from "../dom.js";
import { count, percent, price, time } from "../format.js";
import { choice, link, pager, pinnedOnLeaving, symbolChoice } from "../navigation.js";
import { periodNote } from "../parts/period.js";
import { portfolioChoice } from "../parts/portfolios.js";
import { action, orderStatus, reason, reasons } from "../parts/trades.js";
import { onFutures } from "../venue.js";

/** Each choice, with its name and what it asks of the route. */
const SHOWS = {
  "": ["Orders and holds", {}],
  filled: ["Filled orders", { order_status: "filled" }],
  pending: ["Pending orders", { order_status: "pending" }],
  cancelled: ["Cancelled orders", { order_status: "cancelled" }],
  expired: ["Expired orders", { order_status: "expired" }],
  trades: ["All orders", { trades_only: true }],
  BUY: ["Buy orders", { action: "BUY" }],
  SELL: ["Sell orders", { action: "SELL" }],
  HOLD: ["Holds", { action: "HOLD" }],
};
const WITHOUT_FILLS = ["pending", "cancelled", "expired", "HOLD"];

export default async function decisions({ query, status }) {
  const { portfolio = "main", symbol, show = query.action, start, end } = query;
  const narrowing = { symbol, start, end, reason: query.reason, ...SHOWS[show]?.[1] };
  const filter = { portfolio, ...narrowing };
  const [page, portfolios] = await Promise.all([get("decisions", { ...filter, cursor: query.cursor, limit: 40 }), get("portfolios")]);
  const stored = portfolios.items.find((each) => each.name === portfolio)?.decisions;
  const isWhole = stored !== undefined && !Object.values(narrowing).some(Boolean);
  const downloads = [download("decisions.csv", filter), !WITHOUT_FILLS.includes(show) && download("fills.csv", { ...filter, order_status: null })];
  return [
    intro(isWhole ? `${count(stored, "decision")} of ${portfolio}` : `Matching decisions of ${portfolio}`, periodNote(query)),
    box("filters",
      portfolioChoice(query, portfolios.items),
      symbolChoice(query, status),
      choice("show", "Show", show, Object.entries(SHOWS).map(([value, [name]]) => [value, name]), { action: "" }),
      choice("reason", "Reason", query.reason, [["", "Any reason"], ...Object.entries(reasons())])),
    card(["Newest first", box("facts", link(["trades", { portfolio, symbol }], "Round trips"), downloads)],
      pinnedOnLeaving(page, table(page.items, [
        ["Time", (each) => link(`decisions/${each.id}`, time(each.time))],
        ["Order", (each) => [action(each.action), " ", each.symbol], "left"],
        ["Status", (each) => orderStatus(each.order_status), "left"],
        ["Reason", (each) => reason(each.reason), "left"],
        ["Price", (each) => price(each.price), "minor"],
        ["Position", (each) => percent(each.weight, 2), "minor"],
        ["Target", (each) => percent(each.target_weight, 2), "minor"],
      ], { empty: "No decision matches." })),
      pager(page, query),
      remark(`Positions and targets are in per cent of equity${onFutures ? ", and a short is negative" : ""}. An order may never fill: `,
        link(["trades", { portfolio, symbol, show: "fills" }], "the fills"), " are what was traded. ",
        portfolio === "main" ? "Old holds are dropped, and orders are kept." : "This portfolio stores a decision when it orders or its target changes.")),
  ];
}

const download = (name, filter) => h("a", { href: address(name, filter), download: name }, name);
