// Entrants' scores over time, each within its interval.
import { colour } from "../theme.js";
import { TIME_AXIS } from "./lines.js";
import { chart, plain } from "./plot.js";

function traces({ name, colour: own, band: { times, scores, lows, highs } }) {
  const shared = { type: "scatter", mode: "lines", x: times, legendgroup: plain(name) };
  const edge = { ...shared, showlegend: false, line: { width: 0, color: own(0.4) } };
  return [
    { ...edge, name: "at least", y: lows },
    { ...edge, name: "at most", y: highs, fill: "tonexty", fillcolor: own(0.22) },
    { ...shared, name: plain(name), y: scores, line: { width: 2, color: own() } },
  ];
}

/** Each entrant has a `band`. The axis spans `reach` on either side of zero, and `layout` adds to Plotly's. */
export const bandChart = (name, entrants, reach, height, { period, ...layout } = {}) => chart(name, height, () => ({
  data: entrants.flatMap(traces),
  layout: {
    xaxis: { ...TIME_AXIS, range: period, nticks: period && 4, tickangle: 0 },
    yaxis: { range: [-reach, reach], nticks: 6, hoverformat: "+.3f", zerolinecolor: colour("soft") },
    ...layout,
  },
}));
