// Candles, with a portfolio's fills, debates and open orders marked.
import { get, getUpTo, maybe } from "../api.js";
import { candleChart } from "../charts/candles.js";
import { box, card, folded, h, intro, remark, soft } from "../dom.js";
import { MINUTE, count, number, price, signedPercent, time } from "../format.js";
import { choice, link, withQuery } from "../navigation.js";
import { candlesAt, lengthOf } from "../parts/candles.js";
import { withPrompts } from "../parts/citations.js";
import { verdictOn } from "../parts/opinions.js";
import { portfolioChoice } from "../parts/portfolios.js";
import { fillsTable } from "../parts/trades.js";
import { onFutures } from "../venue.js";

const INTERVALS = ["5m", "15m", "1h", "4h", "1d", "1w"];
const MOST_FILLS = 1000;
const MOST_DEBATES = 500;
const FILLS_UNFOLDED = 8;
const NOTHING = { items: [] };
const NO_PLACE = { at: "", before: "", start: "", end: "" };

export default async function market({ query, status, isGuest }) {
  if (!status.interval) return card("Price", remark("The feed does not answer, so there are no candles to show."));
  const where = { symbol: query.symbol ?? status.symbols[0], portfolio: query.portfolio };
  const own = lengthOf(status.interval);
  const intervals = [status.interval, ...INTERVALS.filter((name) => lengthOf(name) > own && lengthOf(name) % own === 0)];
  const interval = query.interval ?? (own === MINUTE ? "5m" : status.interval);
  const view = await candlesAt(query, where.symbol, interval);
  const [period, last] = [view.period && { ...where, ...view.period }, view.inView.at(-1)];
  const [portfolios, fills, debates] = await Promise.all([
    get("portfolios"),
    period ? getUpTo(MOST_FILLS, "fills", period) : NOTHING,
    period && !isGuest ? getUpTo(MOST_DEBATES, "debates", period).catch(() => NOTHING) : NOTHING,
  ]);
  const held = portfolios.items.find((each) => each.name === (where.portfolio ?? "main"));
  const orders = !view.isPresent || !held ? [] : [...held.orders, ...held.positions.map(asAnOrder)].filter((order) => order.symbol === where.symbol && order.price);
  const funding = onFutures && await maybe("funding", { symbol: where.symbol, limit: 1 });
  const signals = debates.items.filter((each) => !each.answer); // a model's turns are reached through its fills
  const latest = await withPrompts(signals[0]);
  const older = fills.items.slice(FILLS_UNFOLDED);
  return [
    intro(`${where.symbol} ${last ? price(last.close) : ""}`,
      view.isPresent ? funding?.items?.length > 0 && lastFunding(funding.items[0]) : last && `This was the price at ${time(period.end)}.`,
      choice("symbol", "Symbol", where.symbol, [...new Set([...status.symbols, where.symbol])]),
      choice("interval", "Interval", interval, intervals),
      portfolioChoice(query, portfolios.items)),
    card("Price",
      view.candles.length > 1 ? candleChart(view, { fills: fills.items, debates: signals, orders }, where)
        : remark(view.isPresent ? "There are no candles yet." : "There are no candles of that time."),
      remark("Click a mark for its reasons. A number counts the marks that share a candle.", cut(fills, "fills"), latest && cut(debates, "debates"),
        view.isCut && ` Only the latest ${number(view.candles.length)} candles of this period are drawn. A longer interval shows all of it.`),
      whereabouts(view, query)),
    box("columns",
      card(["Fills in view", count(fills.items.length, "fill")],
        fillsTable(fills.items.slice(0, FILLS_UNFOLDED), "None in this period."),
        older.length > 0 && folded(`The other ${number(older.length)}`, fillsTable(older))),
      latest && card(["Latest signal in view", link(`debates/${latest.id}`, time(latest.time))], verdictOn(latest, where.symbol))),
  ];
}

function whereabouts({ period, hasOlder }, query) {
  const isMoved = Object.keys(NO_PLACE).some((name) => query[name]);
  return h("p", { class: "facts" },
    isMoved && h("a", { href: withQuery(NO_PLACE) }, "← Newest"),
    period && soft(`In view: ${time(period.start)} to ${period.end ? time(period.end) : "the newest candle"}.`),
    hasOlder && h("a", { href: withQuery({ ...NO_PLACE, before: period.start }) }, "Older →"));
}

/** The price at which a position would be liquidated is drawn as its stops are. */
const asAnOrder = ({ symbol, liquidation_price: at }) => ({ symbol, kind: "liquidation", price: at && Number(at).toPrecision(6) });

const lastFunding = ({ rate, time: at }) =>
  `The last funding rate was ${signedPercent(rate, 4)}, at ${time(at)}${rate ? `: ${rate > 0 ? "longs paid shorts" : "shorts paid longs"}` : ""}.`;

const cut = ({ items, next_cursor: more }, what) =>
  more && ` Only the latest ${number(items.length)} ${what} are marked, from ${time(items.at(-1).time)}. Zoom in to see the others.`;
