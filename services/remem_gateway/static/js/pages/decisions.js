// Every decision, holds included.
import { address, get } from "../api.js";
import { box, card, choice, h, link, pager, pill, table } from "../dom.js";
import { count, percent, price, time, words } from "../format.js";
import { action } from "../parts.js";

export async function decisions({ query, status }) {
  const filter = { symbol: query.symbol, action: query.action };
  const page = await get("decisions", { ...filter, cursor: query.cursor, limit: 40 });
  const downloads = ["decisions.csv", "fills.csv"].map((name) => h("a", { href: address(name, filter), download: name }, name));
  return [
    box("heading", h("h1", {}, count(status.counts.decisions, "decision")), box("filters",
      choice("symbol", "Symbol", query.symbol, [["", "All symbols"], ...status.symbols]),
      choice("action", "Action", query.action, [["", "All actions"], "BUY", "SELL", "HOLD"]))),
    card(["One for each symbol and bar", box("facts", downloads)], table(page.items, [
      ["Time", (each) => link(`decisions/${each.id}`, time(each.time))],
      ["Symbol", (each) => each.symbol],
      ["Action", (each) => action(each.action)],
      ["Reason", (each) => words(each.reason)],
      ["Price", (each) => price(each.price)],
      ["Position", (each) => percent(each.exposure)],
      ["Target", (each) => percent(each.target)],
      ["Missing input", (each) => each.missing.map((name) => pill(name, "warn"))],
    ], "No decision matches."), pager(page, query)),
  ];
}
