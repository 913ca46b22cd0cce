// Memory's layers: how they have filled, and how what is in them fades.
import { DAY, capital } from "../format.js";
import { href } from "../navigation.js";
import { colour } from "../theme.js";
import { lineChart } from "./lines.js";
import { chart } from "./plot.js";

export const LAYER_COLOURS = { short: "teal", middle: "accent", long: "violet" };

export function fillChart({ times, layers }) {
  const series = layers.toReversed().map(({ layer, counts }) =>
    ({ name: capital(layer), values: counts, colour: LAYER_COLOURS[layer], stacked: true }));
  return lineChart("Memories in each layer", times, series, { tickformat: ",~r", hoverformat: ",d" }, 280);
}

/** Ages run from an hour to years, so their axis is logarithmic. */
export function fadeChart({ layers }) {
  const days = (ms) => Math.max(ms / DAY, 1 / 24);
  const ticks = { "1 h": 1 / 24, "1 day": 1, "1 week": 7, "1 month": 30, "1 year": 365, "10 years": 3650 };
  return chart("Importance by age", 280, () => ({
    data: layers.flatMap(({ layer, fading, sample }) => [
      {
        type: "scatter", mode: "markers", legendgroup: layer, showlegend: false,
        x: sample.map((each) => days(each.age_ms)),
        y: sample.map((each) => each.importance),
        hovertext: sample.map((each) => `${capital(each.kind)} ${each.id}`),
        hoverinfo: "y+text",
        customdata: sample.map((each) => href(`memory/${each.id}`)),
        marker: { size: 6, color: colour(LAYER_COLOURS[layer], 0.45) },
      },
      {
        type: "scatter", mode: "lines", legendgroup: layer, name: capital(layer), hoverinfo: "y+name",
        x: fading.map((each) => days(each.age_ms)),
        y: fading.map((each) => each.importance),
        line: { width: 2, color: colour(LAYER_COLOURS[layer]) },
      },
    ]),
    layout: {
      hovermode: "closest",
      xaxis: { type: "log", title: "Age", ticktext: Object.keys(ticks), tickvals: Object.values(ticks) },
      yaxis: { title: "Importance", range: [0, 104], hoverformat: ".0f" },
    },
  }));
}
