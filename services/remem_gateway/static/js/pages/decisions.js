// A portfolio's decisions, holds included.
import { address, get } from "../api.js";
import { box, card, h, intro, remark, table } from "../dom.js";
import { count, percent, price, time } from "../format.js";
import { choice, link, pager, pinnedOnLeaving, symbolChoice } from "../navigation.js";
import { periodNote } from "../parts/period.js";
import { portfolioChoice } from "../parts/portfolios.js";
import { action, reason, reasons } from "../parts/trades.js";
import { onFutures } from "../venue.js";

const SHOWS = [["", "Orders and holds"], ["trades", "Orders only"], ["BUY", "Buy orders"], ["SELL", "Sell orders"], ["HOLD", "Holds"]];

export default async function decisions({ query, status }) {
  const { portfolio = "main", symbol, show = query.action, start, end } = query;
  const narrowing = { symbol, start, end, reason: query.reason, ...(show === "trades" ? { trades_only: true } : { action: show }) };
  const filter = { portfolio, ...narrowing };
  const [page, portfolios] = await Promise.all([get("decisions", { ...filter, cursor: query.cursor, limit: 40 }), get("portfolios")]);
  const stored = portfolios.items.find((each) => each.name === portfolio)?.decisions;
  const isWhole = stored !== undefined && !Object.values(narrowing).some(Boolean);
  const downloads = ["decisions.csv", "fills.csv"].map((name) => h("a", { href: address(name, filter), download: name }, name));
  return [
    intro(isWhole ? `${count(stored, "decision")} of ${portfolio}` : `Matching decisions of ${portfolio}`, periodNote(query)),
    box("filters",
      portfolioChoice(query, portfolios.items),
      symbolChoice(query, status),
      choice("show", "Show", show, SHOWS, { action: "" }),
      choice("reason", "Reason", query.reason, [["", "Any reason"], ...Object.entries(reasons())])),
    card(["Newest first", box("facts", link(["trades", { portfolio, symbol }], "Round trips"), downloads)],
      pinnedOnLeaving(page, table(page.items, [
        ["Time", (each) => link(`decisions/${each.id}`, time(each.time))],
        ["Order", (each) => [action(each.action), " ", each.symbol], "left"],
        ["Reason", (each) => reason(each.reason), "left"],
        ["Price", (each) => price(each.price), "minor"],
        ["Position", (each) => percent(each.weight, 2), "minor"],
        ["Target", (each) => percent(each.target_weight, 2)],
      ], { empty: "No decision matches." })),
      pager(page, query),
      remark(`Positions and targets are in per cent of equity${onFutures ? ", and a short is negative" : ""}. An order may never fill: `,
        link(["trades", { portfolio, symbol, show: "fills" }], "the fills"), " are what was traded. ",
        portfolio === "main" ? "Old holds are dropped, and orders are kept." : "This portfolio stores a decision when it orders or its target changes.")),
  ];
}
