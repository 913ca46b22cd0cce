// What a portfolio has traded: its round trips, its fills, or its payments.
import { address, get } from "../api.js";
import { box, card, h, intro, remark } from "../dom.js";
import { choice, pager, pinnedOnLeaving, symbolChoice } from "../navigation.js";
import { paymentsTable } from "../parts/payments.js";
import { periodNote } from "../parts/period.js";
import { portfolioChoice } from "../parts/portfolios.js";
import { fillsTable } from "../parts/trades.js";
import { exits, tripsTable } from "../parts/trips.js";
import { onFutures } from "../venue.js";

const LISTS = [
  { show: "", title: "Round trips", route: "round-trips", table: tripsTable },
  { show: "fills", title: "Fills", route: "fills", table: fillsTable },
  { show: "payments", title: "Payments", route: "payments", table: paymentsTable },
];

export default async function trades({ query, status }) {
  const { portfolio = "main", symbol, start, end } = query;
  const lists = LISTS.filter((each) => onFutures || each.show !== "payments");
  const { show, title, route, table } = lists.find((each) => each.show === query.show) ?? lists[0];
  const filter = { portfolio, symbol, start, end, ...(show === "fills" && { side: query.side }), reason: query.reason };
  const [page, portfolios] = await Promise.all([get(route, { ...filter, cursor: query.cursor, limit: 40 }), get("portfolios")]);
  return [
    intro(`${title} of ${portfolio}`, periodNote(query)),
    box("filters",
      portfolioChoice(query, portfolios.items),
      symbolChoice(query, status),
      choice("show", "Show", show, lists.map((each) => [each.show, each.title]), { reason: "", side: "" }),
      show === "fills" && choice("side", "Side", query.side, [["", "Buys and sales"], ["BUY", "Buys"], ["SELL", "Sales"]]),
      !show && choice("reason", "Reason", query.reason, [["", "Any exit"], ...Object.entries(exits())])),
    card(["Newest first", h("a", { href: address(`${route}.csv`, filter), download: `${route}.csv` }, `${route}.csv`)],
      pinnedOnLeaving(page, table(page.items, "None matches.")),
      pager(page, query),
      !show && remark(onFutures ? "A result is after fees, slippage and funding. Best and worst are the most that the price went for it and against it on the way. "
        : "A result is after fees and slippage. Best and worst are the highest and the lowest price on the way, against the entry. ",
      "Positions that are still open are not listed."),
      show === "payments" && remark("At each settlement longs pay shorts the rate, or the reverse if it is negative. What the portfolio paid is below zero.")),
  ];
}
