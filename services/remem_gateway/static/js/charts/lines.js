// Series over time.
import { box, h, remark } from "../dom.js";
import { colour } from "../theme.js";
import { chart, plain, redrawCharts } from "./plot.js";
import { sketch } from "./sketch.js";

export const TIME_AXIS = { type: "date", hoverformat: "%Y-%m-%d %H:%M" };
export const PERCENT_AXIS = { tickformat: "~%", hoverformat: "+.2%" };

/** Fixed, and the legend is the page's own, so that the sketch has its lines just where Plotly will.
    Plotly pads labels by the smallest margin, so a wider right one would push the left one out. */
const MARGIN = { l: 52, r: 4, t: 26, b: 36 };
const LEGEND_HEIGHT = 24;
/** The series that the user has hidden, each by its page, chart and name. */
const hidden = new Set();

/** Each series is { name, values, colour }, and may be `bold`, `dashed`, `filled`, `stacked` or have its own `times`. Null is a gap. */
export function lineChart(name, times, series, yaxis, height = 300) {
  if (times.length < 2) return remark("The chart appears once there are two points.");
  const keyOf = (each) => `${location.hash.slice(2)} ${name} ${each.name}`;
  const figure = () => ({
    data: series.map((each, index) => ({
      legendrank: index,
      type: "scatter",
      mode: "lines",
      name: plain(each.name),
      visible: hidden.has(keyOf(each)) ? "legendonly" : true,
      x: each.times ?? times,
      y: each.values,
      line: { color: colour(each.colour), width: each.bold ? 2.6 : 1.3, dash: each.dashed ? "dot" : "solid" },
      ...(each.filled && { fill: "tozeroy", fillcolor: colour(each.colour, 0.12) }),
      ...(each.stacked && { stackgroup: "all", fillcolor: colour(each.colour, 0.35) }),
    })).sort((a, b) => a.line.width - b.line.width), // the bold one is drawn last, over the others
    layout: { xaxis: { ...TIME_AXIS, automargin: false, tickangle: 0 }, yaxis, margin: MARGIN, showlegend: false },
  });
  const canBeSketched = yaxis === PERCENT_AXIS && !series.some((each) => each.filled || each.stacked);
  return [
    chart(name, height - LEGEND_HEIGHT, figure, canBeSketched && sketch),
    box("legend", series.map((each) => legendEntry(each, keyOf(each)))),
  ];
}

function legendEntry({ name, colour: own, bold, dashed }, key) {
  const onclick = ({ currentTarget }) => {
    if (!hidden.delete(key)) hidden.add(key);
    currentTarget.ariaPressed = !hidden.has(key);
    redrawCharts();
  };
  const swatch = h("i", { style: { borderTop: `${bold ? 4 : 2}px ${dashed ? "dotted" : "solid"} var(--${own})` } });
  return h("button", { type: "button", key: name, "aria-pressed": String(!hidden.has(key)), onclick }, swatch, name);
}
