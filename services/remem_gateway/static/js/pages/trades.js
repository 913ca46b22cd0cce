// What a portfolio has traded: its round trips, or its fills.
import { address, get } from "../api.js";
import { box, card, h, intro, remark } from "../dom.js";
import { choice, pager, pinnedOnLeaving, symbolChoice } from "../navigation.js";
import { portfolioChoice } from "../parts/portfolios.js";
import { fillsTable } from "../parts/trades.js";
import { EXITS, tripsTable } from "../parts/trips.js";

export default async function trades({ query, status }) {
  const { portfolio = "main", symbol } = query;
  const showsFills = query.show === "fills";
  const route = showsFills ? "fills" : "round-trips";
  const filter = { portfolio, symbol, reason: query.reason };
  const [page, portfolios] = await Promise.all([get(route, { ...filter, cursor: query.cursor, limit: 40 }), get("portfolios")]);
  return [
    intro(`${showsFills ? "Fills" : "Round trips"} of ${portfolio}`),
    box("filters",
      portfolioChoice(query, portfolios.items),
      symbolChoice(query, status),
      choice("show", "Show", query.show, [["", "Round trips"], ["fills", "Fills"]], { reason: "" }),
      !showsFills && choice("reason", "Reason", query.reason, [["", "Any exit"], ...Object.entries(EXITS)])),
    card(["Newest first", h("a", { href: address(`${route}.csv`, filter), download: `${route}.csv` }, `${route}.csv`)],
      pinnedOnLeaving(page, (showsFills ? fillsTable : tripsTable)(page.items, "None matches.")),
      pager(page, query),
      !showsFills && remark("A result is after fees. Best and worst are the highest and the lowest price on the way, against the entry. ",
        "Positions that are still open are not listed.")),
  ];
}
