// The price around each precedent's moment, laid over the price around the moment that recalled it.
import { DAY, HOUR, time } from "../format.js";
import { href } from "../navigation.js";
import { colour } from "../theme.js";
import { PERCENT_AXIS } from "./lines.js";
import { chart, plain } from "./plot.js";

function median(values) {
  const known = values.filter((value) => value !== null).sort((a, b) => a - b);
  return known.length ? (known[(known.length - 1) >> 1] + known[known.length >> 1]) / 2 : null;
}

/** `paths` is the answer of the route of that name. */
export function pathChart(name, { offsets_ms: offsets, present, precedents }, presentName) {
  const [unit, units] = offsets.at(-1) >= 2 * DAY ? [DAY, "Days"] : [HOUR, "Hours"];
  const x = offsets.map((offset) => offset / unit);
  const line = (label, y, style, more) => ({ type: "scatter", mode: "lines", name: plain(label), x, y, line: style, ...more });
  const group = (label, tone, paths) => paths.map((path, index) =>
    line(`${label} (${paths.length})`, path.changes, { color: colour(tone, 0.4), width: 1 }, {
      legendgroup: label,
      showlegend: index === 0,
      hovertext: plain(`${path.symbol}, ${time(path.time)}`),
      hoverinfo: "y+text",
      customdata: x.map(() => href(`memory/${path.memory_id}`)),
    }));
  const middle = x.map((_, index) => median(precedents.map((path) => path.changes[index])));
  return chart(name, 330, () => ({
    data: [
      ...group("Then rose", "up", precedents.filter((path) => path.rose)),
      ...group("Then fell", "down", precedents.filter((path) => !path.rose)),
      precedents.length > 2 && line("Their median", middle, { color: colour("text"), width: 2, dash: "dot" }),
      present && line(presentName, present.changes, { color: colour("accent"), width: 3 }),
    ].filter(Boolean),
    layout: {
      hovermode: "closest",
      xaxis: { title: `${units} from the moment`, hoverformat: "+.1f" },
      yaxis: PERCENT_AXIS,
      shapes: [{ type: "rect", layer: "below", yref: "paper", x0: 0, x1: x.at(-1), y0: 0, y1: 1, line: { width: 0 }, fillcolor: colour("soft", 0.07) }],
    },
  }));
}
