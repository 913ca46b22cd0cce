// Each service's health, now and over the last hour.
import { get } from "../api.js";
import { lineChart } from "../charts.js";
import { box, card, h, pill, remark, table } from "../dom.js";
import { number } from "../format.js";

const CHARTS = [
  ["Lag from a bar to its commit", "lag_ms", (value) => `${number(value)} ms`],
  ["Time spent on a bar", "latency_ms", (value) => `${number(value, 1)} ms`],
  ["Errors since the start", "errors", (value) => number(value, value % 1 ? 2 : 0)],
  ["Process memory", "memory_bytes", (value) => `${number(value / 1e6)} MB`],
];

export async function services({ status }) {
  const samples = (await get("status/history")).items.toReversed();
  const times = samples.map((sample) => Date.parse(sample.time));
  const series = (key) => status.services.map(({ service }) => ({ name: service, values: samples.map((each) => each.services[service][key]) }));
  const down = status.services.filter((each) => !each.up).length;
  return [
    h("h1", {}, down ? `${down} of ${status.services.length} services do not answer.` : "Every service answers."),
    card("Now", table(status.services, [
      ["Service", (each) => each.service],
      ["State", (each) => (each.up ? pill(each.phase, each.degraded.length ? "warn" : "up") : pill("down", "down"))],
      ["Lag", (each) => `${number(each.lag_ms)} ms`],
      ["Errors", (each) => number(each.errors)],
      ["Set aside", (each) => number(each.set_aside)],
      ["Doing without", (each) => each.degraded.join(" "), "prose"],
    ])),
    box("columns", CHARTS.map(([title, key, label]) => card(title, lineChart(title, times, series(key), label, { height: 190, lead: false })))),
    remark("These charts follow the wall clock. In one process, every service reports that process's memory."),
  ];
}
