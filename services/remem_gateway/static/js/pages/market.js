// Candles, with a portfolio's fills, debates and open orders marked.
import { get, getUpTo, maybe } from "../api.js";
import { candleChart } from "../charts/candles.js";
import { box, card, folded, intro, remark } from "../dom.js";
import { DAY, HOUR, MINUTE, count, number, price, signedPercent, time } from "../format.js";
import { choice, link, pager } from "../navigation.js";
import { verdictOn } from "../parts/opinions.js";
import { portfolioChoice } from "../parts/portfolios.js";
import { fillsTable } from "../parts/trades.js";
import { onFutures } from "../venue.js";

const INTERVALS = ["5m", "15m", "1h", "4h", "1d", "1w"];
const MOST_FILLS = 1000;
const MOST_DEBATES = 500;
const FILLS_UNFOLDED = 8;

const lengthOf = (interval) => parseInt(interval) * { s: 1000, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY }[interval.at(-1)];

export default async function market({ query, status, isGuest }) {
  if (!status.interval) return card("Price", remark("The feed does not answer, so there are no candles to show."));
  const where = { symbol: query.symbol ?? status.symbols[0], portfolio: query.portfolio };
  const own = lengthOf(status.interval);
  const intervals = [status.interval, ...INTERVALS.filter((name) => lengthOf(name) > own && lengthOf(name) % own === 0)];
  const interval = query.interval ?? (own === MINUTE ? "5m" : status.interval);
  const page = await get("candles", { symbol: where.symbol, interval, cursor: query.cursor, limit: innerWidth < 700 ? 60 : 160 });
  const candles = page.items.toReversed();
  const period = { ...where, start: candles[0]?.open_time, end: query.cursor && new Date(Number(query.cursor)).toISOString() };
  const [portfolios, fills, debates] = await Promise.all([
    get("portfolios"),
    getUpTo(MOST_FILLS, "fills", period),
    isGuest ? { items: [] } : getUpTo(MOST_DEBATES, "debates", period).catch(() => ({ items: [] })),
  ]);
  const held = portfolios.items.find((each) => each.name === (where.portfolio ?? "main"));
  const orders = query.cursor || !held ? [] : [...held.orders, ...held.positions.map(asAnOrder)].filter((order) => order.symbol === where.symbol && order.price);
  const funding = onFutures && await maybe("funding", { symbol: where.symbol, limit: 1 });
  const verdicts = debates.items.filter((each) => !each.answer); // a model's turns are reached through its fills
  const [latest] = verdicts;
  const older = fills.items.slice(FILLS_UNFOLDED);
  return [
    intro(`${where.symbol} ${candles.length ? price(candles.at(-1).close) : ""}`, funding?.items?.length > 0 && lastFunding(funding.items[0]),
      choice("symbol", "Symbol", where.symbol, [...new Set([...status.symbols, where.symbol])]),
      choice("interval", "Interval", interval, intervals),
      portfolioChoice(query, portfolios.items)),
    card("Price",
      candles.length > 1 ? candleChart(candles, lengthOf(interval), { fills: fills.items, debates: verdicts, orders }, where) : remark("There are no candles yet."),
      remark("Click a mark for its reasons. A number counts the marks that share a candle.", cut(fills, "fills"), latest && cut(debates, "debates")),
      pager(page, query)),
    box("columns",
      card(["Fills in view", count(fills.items.length, "fill")],
        fillsTable(fills.items.slice(0, FILLS_UNFOLDED), "None in this period."),
        older.length > 0 && folded(`The other ${number(older.length)}`, fillsTable(older))),
      latest && card(["Latest verdict in view", link(`debates/${latest.id}`, time(latest.time))], verdictOn(latest, where.symbol))),
  ];
}

/** The price at which a position would be liquidated is drawn as its stops are. */
const asAnOrder = ({ symbol, liquidation_price: at }) => ({ symbol, kind: "liquidation", price: at && Number(at).toPrecision(6) });

const lastFunding = ({ rate, time: at }) =>
  `The last funding rate was ${signedPercent(rate, 4)}, at ${time(at)}${rate ? `: ${rate > 0 ? "longs paid shorts" : "shorts paid longs"}` : ""}.`;

const cut = ({ items, next_cursor: more }, what) =>
  more && ` Only the latest ${number(items.length)} ${what} are marked, from ${time(items.at(-1).time)}. A shorter interval shows them all.`;
