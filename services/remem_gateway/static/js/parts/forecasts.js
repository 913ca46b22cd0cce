// A list of the trial's forecasts.
import { soft, table } from "../dom.js";
import { time } from "../format.js";
import { link } from "../navigation.js";
import { score } from "./skill.js";
import { coin } from "./trades.js";

const NAMED = 3;

const ranked = (forecast) => forecast.coins.filter((each) => each.value !== null).map((each) => coin(each.symbol));

export const forecastsTable = (forecasts) => table(forecasts, [
  ["Round", (each) => link(`forecasts/${each.id}`, time(each.time))],
  ["Entrant", (each) => each.entrant, "left"],
  ["Put first", (each) => ranked(each).slice(0, NAMED).join(", "), "left"],
  ["Put last", (each) => ranked(each).slice(NAMED).slice(-NAMED).reverse().join(", "), "left minor"],
  ["Score", (each) => (each.score === null ? soft(ranked(each).length ? "not yet" : "missed") : score(each.score))],
], { empty: "No forecast matches." });
