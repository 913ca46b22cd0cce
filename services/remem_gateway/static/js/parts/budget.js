// What each language model has spent, what it has left today, and when it next speaks.
import { card, meter, pill, remark, small, table } from "../dom.js";
import { dollars, number, time } from "../format.js";

/** `reads(speaker)` picks the debates to show. The models of some `portfolios` take turns instead. */
export function budgetCard(spending, portfolios, reads = () => true) {
  const byTurns = portfolios.filter((each) => each.strategy === "model").map((each) => each.name);
  const rows = (spending?.models ?? []).flatMap((model) => model.speakers.filter(reads).map((each) => ({ ...each, model: model.model })));
  if (!rows.length) return null;
  const left = (remaining, spent, write) => [meter(remaining / (remaining + spent || 1)), write(remaining), small(`${write(spent)} used`)];
  return card("The model's budget", table(rows, [
    ["Model", (each) => [each.model, small(each.portfolio ? `for ${each.portfolio}` : "for the shared debate")]],
    ["Calls left today", (each) => left(each.calls_left, each.today.calls, number)],
    ["Dollars left today", (each) => left(each.usd_left, each.today.cost_usd, dollars)],
    ["Bill so far", (each) => dollars(each.total.cost_usd)],
    ["Next speaks", (each) => [nextSpeaks(each, byTurns.includes(each.portfolio) ? "turn" : "debate"), each.reason && small(each.reason)], "prose"],
  ], { stacked: true, key: (each) => each.portfolio }), remark("Budgets follow the real clock, also in a replay."));
}

function nextSpeaks({ can_speak: canSpeak, silent_until: until }, occasion) {
  if (canSpeak) return pill(`at the next ${occasion}`, "up");
  return pill(until ? `from ${time(until)}` : "once a setting changes", "warn");
}
