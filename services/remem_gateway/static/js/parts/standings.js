// How a portfolio does against its yardstick: a constant holding of the same size.
import { bar, box, h, pill, small } from "../dom.js";
import { leverage, percent, signed, signedPercent, time, tone } from "../format.js";
import { isWipedOut } from "../venue.js";

export const VERDICT_TONES = { ahead: "up", behind: "down", too_early: "soft" };

const WAITS_FOR = { model: "It holds cash until its model asks for a position.", external: "It holds cash until its agent sends targets." };

export const points = (fraction) => signed(fraction * 100);

export const netMoney = (standing) => standing.equity - standing.starting_equity;

/** The `times` and the `equity` of a standing's own time, from its starting cash on. */
export function ownCurve(times, equity, { started_at: start, ended_at: end, starting_equity: cash }) {
  const [from, to] = [Date.parse(start), end ? Date.parse(end) : Infinity];
  const rows = [...equity.keys()].filter((row) => Date.parse(times[row]) > from && Date.parse(times[row]) <= to);
  return { times: [start, ...rows.map((row) => times[row])], equity: [Number(cash), ...rows.map((row) => equity[row])] };
}

export const returns = ({ times, equity }) => ({ times, values: equity.map((value) => value / equity[0] - 1) });

/** The times of a standing's debates or turns, which are kept under its portfolio's name with those of the others. */
export const periodOf = ({ started_at: start, ended_at: end }) => ({ start, end: end && new Date(Date.parse(end) + 1).toISOString() });

export function headline({ portfolio, fills, lead, margin, equity, halted_at: haltedAt, ended_at: endedAt }) {
  if (isWipedOut({ margin, equity })) return `${portfolio} was wiped out by a liquidation`;
  if (endedAt) return `${portfolio} ended at ${time(endedAt)}`;
  if (haltedAt) return `${portfolio} has been halted since ${time(haltedAt)}`;
  if (!fills) return `${portfolio} has not traded yet`;
  if (!lead) return `${portfolio} cannot be compared just now`;
  return {
    ahead: `${portfolio} is ahead of a constant holding of the same size`,
    behind: `${portfolio} is behind a constant holding of the same size`,
    too_early: `Too early to tell whether ${portfolio} beats a constant holding`,
  }[lead.verdict];
}

export function comparison(standing) {
  const { fills, lead, net_return: own, constant_return: yardstick, mean_exposure: exposure, model_bill: bill } = standing;
  if (!fills) return standing.ended_at ? "It never traded." : WAITS_FOR[standing.strategy] ?? "It holds cash until its strategy wants a position that is worth the fee.";
  if (!lead) return `It has made ${signedPercent(own)} after costs. Its yardstick needs prices from the feed, which does not answer.`;
  if (isWipedOut(standing)) return `It had lost everything by ${time(standing.halted_at)}, at a mean leverage of ${leverage(standing.margin.mean_leverage)}, and trades no more.`;
  const [held, kept] = holding(standing.margin, exposure);
  return `${standing.halted_at ? "Up to the halt it" : standing.ended_at ? "It" : "It has"} made ${signedPercent(own)} after costs, with ${held} on average. `
    + `Simply keeping ${kept} the same coins made ${signedPercent(yardstick)}. `
    + `Its lead${bill ? " after the model's bill" : ""} ${standing.ended_at ? "was" : "is"} ${points(lead.value)} points`
    + (lead.low === null ? ", over too short a time to judge." : `, and luck leaves room for anything from ${points(lead.low)} to ${points(lead.high)}.`);
}

/** What it held on average, and what its yardstick keeps. */
function holding(isOnMargin, exposure) {
  const size = percent(Math.abs(exposure), 0);
  if (Math.abs(exposure) < 0.005) return [isOnMargin ? "next to no net exposure" : "next to nothing invested", "as little in"];
  if (!isOnMargin) return [`${size} invested`, `${size} in`];
  const side = exposure < 0 ? "short" : "long";
  return [`a net ${side} of ${size}`, `a ${side} of ${size} in`];
}

/** The lead, its interval drawn between -`reach` and `reach`, and the conclusion. */
export function leadFigure({ value, low, high, verdict, conclusion }, reach) {
  const shade = VERDICT_TONES[verdict];
  const place = (fraction) => 0.5 + fraction / (2 * reach);
  return box("lead",
    h("span", {}, h("b", { class: verdict === "too_early" ? null : tone(value) }, `${points(value)} pts`),
      small(low === null ? (verdict === "too_early" ? "no interval yet" : "") : `${points(low)} to ${points(high)}`)),
    h("span", { class: `interval ${shade}` },
      low !== null && bar(place(low), place(high)), h("b", { style: { left: `${place(value) * 100}%` } })),
    pill(conclusion, shade));
}
