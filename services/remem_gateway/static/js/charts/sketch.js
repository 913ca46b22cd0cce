// A line chart of percentages as plain SVG, shown while Plotly loads. It follows Plotly's rules for ranges
// and ticks, so that nothing moves when the interactive chart takes its place.
import { DAY, HOUR, MINUTE } from "../format.js";

const SECOND = 1000;
const YEAR = 365.25 * DAY;
const MONTH = YEAR / 12;
const FIRST_SUNDAY = Date.UTC(2000, 0, 2);
/** Of the height, above and below the lines. */
const PADDING = 0.05;
const LABEL_GAP = 3.4;

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const extent = (values) => values.reduce(([low, high], each) => [Math.min(low, each), Math.max(high, each)], [Infinity, -Infinity]);
const roughStep = ([low, high], length, leastGap) => (high - low) / (Math.min(Math.max(length / leastGap, 4), 9) + 1);
/** A tick just outside a range is still drawn. */
const loosely = ([low, high]) => [low - (high - low) / 1e4, high + (high - low) / 1e4];
const roundUp = (value, steps) => steps.find((step) => step > value) ?? steps.at(-1);

function decimalStep(rough) {
  const base = 10 ** Math.floor(Math.log10(rough));
  return base * roundUp(rough / base, [2, 5, 10]);
}

function multiples([low, high], step, origin = 0) {
  const [first, last] = [Math.ceil((low - origin) / step), Math.floor((high - origin) / step)];
  return Array.from({ length: last - first + 1 }, (_, index) => origin + (first + index) * step);
}

/** Each is [time, label, the line below it]. */
function timeTicks(range, rough) {
  const written = (time, form) => new Date(time).toLocaleString("en-US", { timeZone: "UTC", ...form });
  const [year, month, day] = [{ year: "numeric" }, { month: "short" }, { day: "numeric" }];
  if (2 * rough > MONTH) {
    const step = 2 * rough > YEAR ? 12 * decimalStep(rough / YEAR) : roundUp(rough / MONTH, [1, 2, 3, 6, 12]);
    const months = range.map((time) => 12 * new Date(time).getUTCFullYear() + new Date(time).getUTCMonth());
    return multiples(months, step).map((count) => Date.UTC(Math.floor(count / 12), count % 12)).filter((time) => time >= range[0])
      .map((time) => [time, written(time, step % 12 ? { ...month, ...year } : year)]);
  }
  if (2 * rough > DAY) {
    return multiples(range, DAY * roundUp(rough / DAY, [1, 2, 3, 7, 14]), FIRST_SUNDAY)
      .map((time) => [time, written(time, { ...month, ...day }), written(time, year)]);
  }
  const unit = [HOUR, MINUTE].find((each) => 2 * rough > each) ?? SECOND;
  return multiples(range, unit * roundUp(rough / unit, unit === HOUR ? [1, 2, 3, 6, 12] : [1, 2, 5, 10, 15, 30])).map((time) =>
    [time, new Date(time).toISOString().slice(11, unit === SECOND ? 19 : 16), written(time, { ...month, ...day, ...year })]);
}

function paddedRange(values) {
  const [low, high] = extent(values);
  const room = high > low ? ((high - low) * PADDING) / (1 - 2 * PADDING) : 1;
  return [low - room, high + room];
}

/** `data` and `layout` are Plotly's, with fixed margins. Null if there is nothing to draw. */
export function sketch({ data, layout: { width, height, margin, font, xaxis, yaxis } }) {
  const lines = data.filter((each) => each.visible === true).map((each) => ({ ...each, x: each.x.map((time) => +new Date(time)) }));
  const [times, values] = [extent(lines.flatMap((each) => each.x)), paddedRange(lines.flatMap((each) => each.y).filter(Number.isFinite))];
  if (!(times[0] < times[1] && values[0] < values[1])) return null;
  const [left, right, top, bottom] = [margin.l, width - margin.r, margin.t, height - margin.b];
  const scale = ([low, high], from, to) => (value) => +(from + ((value - low) / (high - low)) * (to - from)).toFixed(2);
  const [x, y] = [scale(times, left, right), scale(values, bottom, top)];

  const valueTick = (value) => svg("g", {},
    svg("path", { d: `M${left},${y(value)}H${right}`, stroke: value ? yaxis.gridcolor : yaxis.zerolinecolor, "shape-rendering": "crispEdges" }),
    svg("text", { x: left - LABEL_GAP, y: y(value) + 0.35 * font.size, "text-anchor": "end" }, `${+(value * 100).toPrecision(10)}%`.replace("-", "−")));
  const timeTick = ([time, label, below], index, all) => svg("text", { y: bottom + LABEL_GAP + font.size, "text-anchor": "middle" },
    svg("tspan", { x: x(time) }, label), below === all[index - 1]?.[2] ? "" : svg("tspan", { x: x(time), dy: "1.3em" }, below));
  const curve = (each) => svg("path", {
    class: "curve",
    d: each.y.map((value, index) => (Number.isFinite(value) ? `${Number.isFinite(each.y[index - 1]) ? "L" : "M"}${x(each.x[index])},${y(value)}` : "")).join(""),
    fill: "none",
    stroke: each.line.color,
    "stroke-width": each.line.width,
    "stroke-miterlimit": 2,
    "stroke-dasharray": each.line.dash === "dot" ? "3 3" : "none",
  });
  return svg("svg", { class: "sketch", width, height, fill: font.color, "font-size": font.size },
    ...multiples(loosely(values), decimalStep(roughStep(values, bottom - top, 40))).map(valueTick),
    svg("path", { d: `M${left - 0.5},${top}V${bottom + 0.5}H${right}`, fill: "none", stroke: xaxis.linecolor }),
    ...timeTicks(loosely(times), roughStep(times, right - left, 80)).map(timeTick),
    ...lines.map(curve));
}
