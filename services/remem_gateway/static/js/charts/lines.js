// Series over time.
import { remark } from "../dom.js";
import { colour } from "../theme.js";
import { chart, plain } from "./plot.js";

export const TIME_AXIS = { type: "date", hoverformat: "%Y-%m-%d %H:%M" };
export const PERCENT_AXIS = { tickformat: "~%", hoverformat: "+.2%" };

/** Each series is { name, values, colour }, and may be `bold`, `dashed`, `filled`, `stacked` or have its own `times`. Null is a gap. */
export function lineChart(name, times, series, yaxis, height = 300) {
  if (times.length < 2) return remark("The chart appears once there are two points.");
  return chart(name, height, () => ({
    data: series.map((each, index) => ({
      legendrank: index,
      type: "scatter",
      mode: "lines",
      name: plain(each.name),
      x: each.times ?? times,
      y: each.values,
      line: { color: colour(each.colour), width: each.bold ? 2.6 : 1.3, dash: each.dashed ? "dot" : "solid" },
      ...(each.filled && { fill: "tozeroy", fillcolor: colour(each.colour, 0.12) }),
      ...(each.stacked && { stackgroup: "all", fillcolor: colour(each.colour, 0.35) }),
    })).sort((a, b) => a.line.width - b.line.width), // the bold one is drawn last, over the others
    layout: { xaxis: TIME_AXIS, yaxis },
  }));
}
