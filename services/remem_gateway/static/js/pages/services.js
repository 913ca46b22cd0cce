// Each service's health, now and over its last hour of running.
import { get } from "../api.js";
import { lineChart } from "../charts/lines.js";
import { box, card, intro, pill, remark, small, table } from "../dom.js";
import { count, number } from "../format.js";
import { link } from "../navigation.js";
import { seriesColour } from "../theme.js";

const CHARTS = [
  ["Lag from a bar to its commit", (sample) => sample.lag_ms, " ms"],
  ["Time spent on a bar", (sample) => sample.latency_ms, " ms"],
  ["Errors so far", (sample) => sample.errors, ""],
  ["Process memory", (sample) => sample.memory_bytes && Math.round(sample.memory_bytes / 1e6), " MB"],
];
const LONGEST_STEP_MS = 20_000;

export default async function services({ status }) {
  const samples = withGaps((await get("status/history")).items.toReversed());
  const series = (read) => status.services.map(({ service }, index) => ({
    name: service,
    colour: seriesColour(index),
    values: samples.map((sample) => (sample.services[service] ? read(sample.services[service]) : null)),
  }));
  const down = status.services.filter((each) => !each.up).map((each) => each.service);
  return [
    intro(down.length ? `${count(down.length, "service is", "services are")} down: ${down.join(", ")}` : "Every service answers", errorsInWords(status.services)),
    card("Now", table(status.services, [
      ["Service", (each) => [each.service, " ", statePill(each)]],
      ["Lag", (each) => (each.lag_ms === null ? "–" : `${number(each.lag_ms)} ms`)],
      ["Errors", (each) => [number(each.errors), each.unusable_replies > 0 && small(count(each.unusable_replies, "unusable reply", "unusable replies"))]],
      ["Messages set aside", (each) => number(each.set_aside)],
      ["Notes", (each) => [...each.degraded, ...each.notes].join(" "), "prose"],
    ], { stacked: true, key: (each) => each.service })),
    box("columns", CHARTS.map(([title, read, unit]) => card(title,
      lineChart(title, samples.map((sample) => sample.time), series(read), { rangemode: "tozero", tickformat: ",~r", ticksuffix: unit, hoverformat: ",.1~f" }, 240)))),
    remark("These charts follow the real clock, and a gap is a time when a service was down. Errors are counted across restarts. In one process, every service reports that process's memory."),
  ];
}

function errorsInWords(services) {
  const [errors, unusable] = ["errors", "unusable_replies"].map((name) => services.reduce((sum, each) => sum + each[name], 0));
  if (!errors) return "No errors so far.";
  return [`${count(errors, "error")} so far. `, unusable > 0 && [
    `${number(unusable)} of them ${unusable === 1 ? "was a reply" : "were replies"} from a language model that could not be used. A paid model charges for those too. `,
    "Each is shown in its ", link("debates", "debate or turn"), ", or its ", link("forecasts", "forecast"), ".",
  ]];
}

function statePill({ up, phase, degraded, expected }) {
  if (!up || phase === "stopped") return pill(up ? "stopped" : "down", "down");
  return degraded.some((sentence) => !expected.includes(sentence)) ? pill("degraded", "warn") : pill(phase === "trading" ? "running" : phase, "up");
}

/** No line is drawn across a time when the gateway itself was not running. */
const withGaps = (samples) => samples.flatMap((sample, index) => {
  const follows = index === 0 || Date.parse(sample.time) - Date.parse(samples[index - 1].time) <= LONGEST_STEP_MS;
  return follows ? [sample] : [{ time: sample.time, services: {} }, sample];
});
