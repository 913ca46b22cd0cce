// Line and candle charts as SVG, drawn at the width that they are given.
import { box, h, svg } from "./dom.js";
import { price, time } from "./format.js";

const TOP = 8;
const BOTTOM = 22;

const drawers = new WeakMap();
const observer = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach(({ target }) => draw(target))));

function draw(node) {
  if (!node.isConnected) observer.unobserve(node);
  else if (node.clientWidth && node.clientWidth !== node.drawnAt) {
    node.drawnAt = node.clientWidth;
    node.replaceChildren(...drawers.get(node)(node.clientWidth));
  }
}

/** Call once `root` is in the page, so that its charts appear in the same frame. */
export function drawCharts(root) {
  for (const node of root.querySelectorAll(".chart")) {
    draw(node);
    observer.observe(node);
  }
}

function ticks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((size) => size * unit >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function timeLabels(times, x, room, height) {
  const span = times.at(-1) - times[0];
  const part = span > 300 * 864e5 ? [0, 10] : span > 6 * 864e5 ? [5, 10] : span > 864e5 / 2 ? [5, 16] : [11, 16];
  const last = Math.max(1, Math.min(Math.floor(room / 130), Math.floor(span / 6e4)));
  return Array.from({ length: last + 1 }, (_, index) => {
    const at = times[0] + (span * index) / last;
    const anchor = index === 0 ? "start" : index === last ? "end" : "middle";
    return svg("text", { x: x(at), y: height - 5, "text-anchor": anchor }, time(at).slice(...part));
  });
}

/** `plot(x, y, room)` gives the shapes, and `tell(index)` the tooltip's lines. */
function chart({ name, times, values, label, height, plot, tell, margin = 0.06 }) {
  const node = h("div", { class: "chart", style: { height: `${height}px` } });
  drawers.set(node, (width) => {
    let [low, high] = [Math.min(...values), Math.max(...values)];
    const pad = (high - low) * margin || Math.abs(high) * 0.01 || 0.01;
    [low, high] = low || high ? [low - pad, high + pad] : [0, 1];
    const levels = ticks(low, high, height / 50);
    const left = 12 + 6.6 * Math.max(...levels.map((level) => label(level).length));
    const room = width - left - 10;
    const x = (at) => left + 4 + ((at - times[0]) / (times.at(-1) - times[0] || 1)) * room;
    const y = (value) => TOP + ((high - value) / (high - low)) * (height - TOP - BOTTOM);
    const cursor = svg("line", { class: "cursor", y1: TOP, y2: height - BOTTOM, visibility: "hidden" });
    const tip = h("div", { class: "tip", hidden: true });
    const onpointermove = (event) => {
      const at = event.clientX - node.getBoundingClientRect().left;
      const distances = times.map((each) => Math.abs(x(each) - at));
      const index = distances.indexOf(Math.min(...distances));
      for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(times[index]));
      cursor.setAttribute("visibility", "visible");
      tip.replaceChildren(box("soft", time(times[index])), ...tell(index));
      tip.hidden = false;
      tip.style.left = `${Math.max(0, at > width / 2 ? at - tip.offsetWidth - 16 : at + 16)}px`;
    };
    const onpointerleave = () => { cursor.setAttribute("visibility", "hidden"); tip.hidden = true; };
    const grid = levels.map((level) => [
      svg("line", { class: "grid", x1: left, x2: width, y1: y(level), y2: y(level) }),
      svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, label(level)),
    ]);
    const frame = { height, "aria-label": name, onpointermove, onpointerleave };
    return [svg("svg", frame, grid, timeLabels(times, x, room, height), plot(x, y, room), cursor), tip];
  });
  return node;
}

/** Each series is { name, values }. The first is the one that matters. */
export function lineChart(name, times, series, label, { height = 260, area = false, lead = true } = {}) {
  if (times.length < 2) return h("p", { class: "soft" }, "The chart appears once there are two points.");
  const plot = (x, y) => series.map(({ values }, index) => {
    const path = values.map((value, at) => `${x(times[at]).toFixed(1)},${y(value).toFixed(1)}`).join("L");
    return svg("g", { class: `c${index}` },
      area && !index && svg("path", { class: "area", d: `M${x(times[0])},${y(0)}L${path}L${x(times.at(-1))},${y(0)}Z` }),
      svg("path", { class: index || !lead ? "series" : "series main", d: `M${path}` }));
  }).reverse();
  const tell = (at) => series.map((each, index) => box(`c${index}`, `${each.name}: ${label(each.values[at])}`));
  const values = [0, ...series.flatMap((each) => each.values)];
  const legend = series.map((each, index) => h("span", { class: `c${index}` }, `● ${each.name}`));
  return [box("facts legend", legend), chart({ name, times, values, label, height, plot, tell })];
}

/** Each mark is { time, price, kind, href, title }. One without a price sits on the time axis. */
export function candleChart(name, candles, marks, height = 400) {
  if (candles.length < 2) return h("p", { class: "soft" }, "There are no candles yet.");
  const times = candles.map((candle) => Date.parse(candle.open_time));
  const step = Math.min(...times.slice(1).map((at, index) => at - times[index]));
  const shapes = { buy: "l7,13h-14Z", sell: "l7,-13h-14Z", debate: "l5,5l-5,5l-5,-5Z" };
  const tones = { buy: "c0", sell: "c2", debate: "c3" };
  const plot = (x, y, room) => {
    const half = Math.max(0.3, Math.min(4, (0.5 * room * step) / (times.at(-1) - times[0]) - 1.2));
    const bodies = candles.map(({ open, high, low, close }, index) => {
      const at = x(times[index]);
      const d = `M${at},${y(high)}V${y(low)}M${at - half},${y(open)}H${at + half}V${y(close)}H${at - half}Z`;
      return svg("path", { class: `solid ${Number(close) >= Number(open) ? "up" : "down"}`, d });
    });
    const shown = marks.filter((mark) => mark.time >= times[0] && mark.time <= times.at(-1) + step).map((mark) => {
      const at = x(times.findLast((each) => each <= mark.time));
      const d = `M${at},${mark.price ? y(mark.price) : height - BOTTOM - 10}${shapes[mark.kind]}`;
      return svg("a", { href: mark.href, "aria-label": mark.title },
        svg("path", { class: `mark ${tones[mark.kind]}`, d }, svg("title", {}, mark.title)));
    });
    return [bodies, shown];
  };
  const tell = (at) => ["open", "high", "low", "close"].map((key) => box("", `${key}: ${price(candles[at][key])}`));
  const values = candles.flatMap((candle) => [Number(candle.low), Number(candle.high)]);
  return chart({ name, times, values, label: price, height, plot, tell, margin: 0.1 });
}
