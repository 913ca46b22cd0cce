// Candles, with what the bot did and said marked on them.
import { count, isoTime, price, time, words } from "../format.js";
import { href, replaceQuery } from "../navigation.js";
import { orderName } from "../parts/orders.js";
import { effectOf } from "../parts/trades.js";
import { colour } from "../theme.js";
import { TIME_AXIS } from "./lines.js";
import { chart, plain } from "./plot.js";

/** Each kind has a place of its own in a candle, and several of a kind share one numbered mark. */
const KINDS = {
  BUY: { name: "Buys", symbol: "triangle-up", colour: "accent", textposition: "bottom center" },
  SELL: { name: "Sales", symbol: "triangle-down", colour: "orange", textposition: "top center" },
  debate: { name: "Debates", symbol: "diamond", colour: "violet", textposition: "top center", size: 8, yaxis: "y2" },
};
const LINES_IN_A_HOVER = 5;

/**
 * `where` is the symbol and the portfolio, for the links to their lists. The candles `inView` set the scale of prices.
 * `zoom` is the range of times to show, if not all, and `at` a moment to point out.
 */
export function candleChart({ candles, inView, widthMs, zoom, at }, { fills, debates, orders }, where) {
  const column = (name, rows = candles) => rows.map((candle) => Number(candle[name]));
  const opens = candles.map((candle) => Date.parse(candle.open_time));
  const scaled = inView.length ? inView : candles;
  const [lowest, highest] = [Math.min(...column("low", scaled)), Math.max(...column("high", scaled))];
  const gap = 0.03 * (highest - lowest);
  const byCandle = (items) => [...Map.groupBy(items, (item) => opens.findLastIndex((at) => at <= Date.parse(item.time)))];
  const period = (index) => ({ start: candles[index].open_time, end: isoTime(opens[index] + widthMs) });

  const fillMarks = (side) => byCandle(fills.filter((fill) => fill.side === side)).map(([index, group]) => ({
    x: candles[index].open_time,
    y: side === "BUY" ? Number(candles[index].low) - gap : Number(candles[index].high) + gap,
    lines: group.map((fill) => `${time(fill.time)} ${side === "BUY" ? "bought" : "sold"} ${price(fill.quantity)} at ${price(fill.price)}`
      + (fill.effect ? `: ${effectOf(fill)}` : "")),
    address: group.length === 1 && group[0].decision_id ? href(`decisions/${group[0].decision_id}`)
      : href("trades", { ...where, show: "fills", side, start: period(index).start, end: endOf(group, period(index).end) }),
  }));
  const debateMarks = byCandle(debates).map(([index, group]) => ({
    x: candles[index].open_time,
    y: 0,
    lines: group.map((debate) => `${time(debate.time)} ${words(debate.verdicts.find((each) => each.symbol === where.symbol)?.action ?? "no signal")}`),
    address: group.length === 1 ? href(`debates/${group[0].id}`) : href("debates", { ...where, ...period(index) }),
  }));

  const levels = orderLevels(orders, lowest, highest);
  const lines = levels.filter((level) => !level.arrow);
  const prices = [lowest, highest, ...lines.map((line) => line.y)];
  // A candle is drawn centred on its opening time, so a moment lies half a candle to the left of its own.
  const moment = at >= opens[0] && at <= opens.at(-1) + widthMs && { x: isoTime(at - widthMs / 2), label: time(at) };

  const node = chart("Candles", 460, () => ({
    data: [
      {
        type: "candlestick",
        name: plain(where.symbol),
        x: candles.map((candle) => candle.open_time),
        ...Object.fromEntries(["open", "high", "low", "close"].map((name) => [name, column(name)])),
        increasing: { line: { color: colour("up"), width: 1 }, fillcolor: colour("up", 0.7) },
        decreasing: { line: { color: colour("down"), width: 1 }, fillcolor: colour("down", 0.7) },
      },
      trace(KINDS.BUY, fillMarks("BUY")),
      trace(KINDS.SELL, fillMarks("SELL")),
      trace(KINDS.debate, debateMarks),
    ],
    layout: {
      hovermode: "closest",
      uirevision: where.symbol,
      shapes: [...lines.map(orderLine), ...(moment ? [momentLine(moment)] : [])],
      annotations: [...levels.map(orderLabel), ...(moment ? [momentLabel(moment)] : [])],
      xaxis: {
        ...TIME_AXIS,
        ...(zoom ? { range: zoom.map(isoTime) } : { autorange: true }),
        uirevision: String(zoom ?? opens[0]),
        anchor: "y2",
        rangeslider: { visible: false },
      },
      yaxis: { domain: [0.09, 1], range: padded(prices), fixedrange: true, exponentformat: "none", separatethousands: true, hoverformat: ",.8~r" },
      yaxis2: { domain: [0, 0.09], range: [-1, 2.5], visible: false, fixedrange: true },
    },
    config: { doubleClick: "autosize" },
  }));
  return Object.assign(node, { onrelayout: keepZoom });
}

/** The zoom lives in the address, so that a link, a reload and Back all find it. */
function keepZoom(node, changes) {
  if (!Object.keys(changes).some((key) => /^xaxis\.(auto)?range/.test(key))) return;
  const { autorange, range } = node.layout.xaxis;
  const [start, end] = autorange ? ["", ""] : range.map(fromPlotly);
  replaceQuery({ start, end });
}

/** Plotly writes UTC as "2024-01-31 09:30:15.5", and leaves out the parts at the end that are zero. */
const fromPlotly = (text) => `${(text.replace(" ", "T") + "0000-00-00T00:00:00".slice(text.length)).slice(0, 19)}Z`;

/** A fill at a quote can be later than the newest candle, on which it is marked. */
const endOf = (fills, end) => isoTime(Math.max(Date.parse(end), ...fills.map((fill) => Date.parse(fill.time) + 1000)));

/** With room for the marks above and below. */
function padded(prices) {
  const [least, most] = [Math.min(...prices), Math.max(...prices)];
  const room = 0.09 * (most - least) || 0.01 * most;
  return [least - room, most + room];
}

const momentLine = ({ x }) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colour("soft"), width: 1, dash: "dot" } });

const momentLabel = ({ x, label }) =>
  ({ text: label, x, yref: "paper", y: 1, yanchor: "top", showarrow: false, font: { size: 11, color: colour("text") }, bgcolor: colour("card", 0.8) });

/** An order that is far from the candles would flatten them, so it is only named, at the chart's edge. */
function orderLevels(orders, lowest, highest) {
  const reach = highest - lowest;
  return orders.toSorted((a, b) => b.price - a.price).map((order, place) => ({
    order,
    place,
    y: Number(order.price),
    arrow: order.price > highest + reach ? "↑" : order.price < lowest - reach ? "↓" : "",
    tone: { limit: "accent", take_profit: "up" }[order.kind] ?? "down",
  }));
}

const orderLine = ({ order, y, tone }) =>
  ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color: colour(tone), width: 1, dash: order.awaits_entry ? "dot" : "dash" } });

/** Neighbours take turns on the left and the right, as their prices may be close. */
function orderLabel({ order, place, y, arrow, tone }, _, levels) {
  const isAbove = arrow === "↑";
  const nearerTheEdge = levels.filter((other) => other.arrow === arrow && (isAbove ? other.place < place : other.place > place)).length;
  const atTheEdge = { x: 0.5, xanchor: "center", yref: "y domain", y: Number(isAbove), yanchor: isAbove ? "top" : "bottom", yshift: (isAbove ? -17 : 17) * nearerTheEdge };
  return {
    text: `${arrow} ${orderName(order)} at ${price(y)}${order.awaits_entry ? `, once ${order.side === "SELL" ? "bought" : "sold short"}` : ""}`.trim(),
    font: { size: 11, color: colour(tone) },
    bgcolor: colour("card", 0.8),
    showarrow: false,
    xref: "paper",
    ...(arrow ? atTheEdge : { x: place % 2, xanchor: place % 2 ? "right" : "left", y, yanchor: "bottom" }),
  };
}

function trace({ name, symbol, colour: tone, size = 11, ...rest }, marks) {
  const hover = (lines) => [
    ...lines.slice(0, LINES_IN_A_HOVER),
    ...(lines.length > LINES_IN_A_HOVER ? [`and ${count(lines.length - LINES_IN_A_HOVER, "other")}`] : []),
  ].map(plain).join("<br>");
  return {
    type: "scatter",
    mode: "markers+text",
    name: `${name} (${marks.reduce((sum, mark) => sum + mark.lines.length, 0)})`,
    // Plotly drops an empty series, and one that was hidden at the time would never return to the legend.
    x: marks.length ? marks.map((mark) => mark.x) : [null],
    y: marks.length ? marks.map((mark) => mark.y) : [null],
    text: marks.map((mark) => (mark.lines.length > 1 ? String(mark.lines.length) : "")),
    textfont: { size: 9, color: colour(tone) },
    hovertext: marks.map((mark) => hover(mark.lines)),
    hoverinfo: "text",
    customdata: marks.map((mark) => mark.address),
    marker: { symbol, size, color: colour(tone) },
    ...rest,
  };
}
