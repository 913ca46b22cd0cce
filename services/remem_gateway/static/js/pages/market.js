// Candles, with fills and debates marked.
import { get, maybe } from "../api.js";
import { candleChart } from "../charts.js";
import { box, card, choice, h, link, pager } from "../dom.js";
import { price, time, words } from "../format.js";
import { fillsTable, verdictOn } from "../parts.js";

const MINUTES = { "1m": 1, "5m": 5, "15m": 15, "1h": 60, "4h": 240, "1d": 1440 };

export async function market({ query, status }) {
  const symbol = query.symbol ?? status.symbols[0];
  const own = parseInt(status.interval) * ({ m: 1, h: 60, d: 1440 }[status.interval.at(-1)] ?? Infinity);
  const intervals = [status.interval, ...Object.keys(MINUTES).filter((name) => MINUTES[name] > own && MINUTES[name] % own === 0)];
  const interval = query.interval ?? intervals[1] ?? intervals[0];
  const page = await get("candles", { symbol, interval, cursor: query.cursor, limit: innerWidth < 700 ? 60 : 160 });
  const candles = page.items.toReversed();
  const period = { symbol, start: candles[0]?.open_time, end: query.cursor && new Date(Number(query.cursor)).toISOString() };
  const [fills, debates] = await Promise.all([get("fills", { ...period, limit: 300 }), maybe("debates", { ...period, limit: 60 })]);
  const marks = [
    ...(debates?.items ?? []).map((debate) => ({
      kind: "debate", time: Date.parse(debate.time), href: `#/debates/${debate.id}`,
      title: `Debate ${debate.id}: ${words(debate.verdicts.find((each) => each.symbol === symbol)?.action ?? "no verdict")}`,
    })),
    ...fills.items.map((fill) => ({
      kind: fill.side.toLowerCase(), time: Date.parse(fill.time), price: fill.price, href: `#/decisions/${fill.decision_id}`,
      title: `${fill.side} ${price(fill.quantity)} at ${price(fill.price)}`,
    })),
  ];
  const latest = debates?.items[0];
  const legend = [["c0", "▲ buy"], ["c2", "▼ sell"], ["c3", "◆ debate"], ["soft", "Click a mark for its reasons."]];
  return [
    box("heading",
      h("h1", {}, `${symbol} ${candles.length ? price(candles.at(-1).close) : ""}`),
      box("filters", choice("symbol", "Symbol", symbol, status.symbols), choice("interval", "Interval", interval, intervals))),
    card(["Price", box("facts legend", legend.map(([tone, text]) => h("span", { class: tone }, text)))],
      candleChart(`${symbol} candles`, candles, marks), pager(page, query)),
    box("columns",
      card("Fills in view", fillsTable(fills.items.slice(0, 12))),
      latest && card(["Latest verdict", link(`debates/${latest.id}`, time(latest.time))], verdictOn(latest, symbol))),
  ];
}
