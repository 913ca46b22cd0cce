// The standings: ranked on the time that they share, and each with its own figures since its start.
import { box, folded, foldedCard, h, remark, small, soft, table, text } from "../dom.js";
import { amount, change, count, dollars, duration, leverage, number, percent, signed, signedPercent, time } from "../format.js";
import { choice, link } from "../navigation.js";
import { onFutures } from "../venue.js";
import { describe, statePills } from "./portfolios.js";
import { leadFigure, netMoney, points } from "./standings.js";

const UNFOLDED = 20;

export function sinceChoice({ start_times: starts, shared_since: since, standings }, query) {
  const label = (start) => {
    const [first, ...others] = standings.filter((each) => each.started_at === start && !each.ended_at);
    return `Since ${time(start)}: ${first.portfolio}${others.length ? ` and ${others.length} more` : ""}`;
  };
  return starts.length > 1 && box("filters",
    choice("since", "Ranked since", query.since ? since : "", [["", "Since the newest start"], ...starts.map((start) => [start, label(start)])]));
}

/** Each row is { portfolio, standing, colour }. */
export function leaderboard(rows, { shared_since: since, times, tried }) {
  const startsDiffer = rows.some(({ standing }) => standing.started_at && standing.started_at !== since);
  const ranked = rows.filter((row) => row.standing.shared)
    .sort(({ standing: { shared: a } }, { standing: { shared: b } }) => a.rank - b.rank || b.lead - a.lead);
  const apart = rows.filter((row) => !row.standing.shared);
  const listed = (some, what, showsShared) => {
    const part = (from, to) => standingsTable(some.slice(from, to), rows, { showsStarts: startsDiffer, showsShared });
    return [part(0, UNFOLDED), some.length > UNFOLDED && folded(`The other ${some.length - UNFOLDED} ${what}`, part(UNFOLDED))];
  };
  if (!ranked.length) return listed(apart, "portfolios");
  return [
    startsDiffer && text(`These began at different times, so they are ranked only on the ${duration(Date.parse(times.at(-1)) - Date.parse(since))} `
      + `since ${time(since)}. A rank is no verdict. The other columns are each one's own, since its start.`),
    listed(ranked, "in the ranking", startsDiffer),
    apart.length > 0 && h("div", { key: "apart" },
      h("h3", {}, "Not ranked"), remark("These began later or are about to, or were halted before that time."), listed(apart, "that are not ranked")),
    remark((onFutures ? "Ranked by lead: the result after costs and the model's bill, less that of a constant holding with the same net exposure, which pays funding too. "
      + "One that was wiped out is last. " : "Ranked by lead: the result after costs and the model's bill, less that of a constant holding with the same part invested. ")
      + "Holding more wins in a rise and holding less in a fall, so only this lead can show skill. While its interval spans zero, it may be luck. "
      + `An interval takes 30 days, and allows for looking every day and for the ${count(tried, "standing")} ever tried.`),
  ];
}

export function endedCard({ standings }) {
  const rows = standings.filter((each) => each.ended_at).sort((a, b) => Date.parse(b.ended_at) - Date.parse(a.ended_at))
    .map((standing) => ({ standing, portfolio: { ...standing, name: standing.portfolio, currency: "" } }));
  return rows.length > 0 && foldedCard(`${count(rows.length, "standing")} that ${rows.length === 1 ? "has" : "have"} ended`,
    standingsTable(rows, rows, { showsStarts: true }),
    remark("Retired, disabled, or followed by a new strategy, model or prompt. Each is measured up to its end, and none is ranked."));
}

/** The intervals of `all` are drawn to one scale. */
function standingsTable(rows, all, { showsStarts, showsShared }) {
  const reach = Math.max(1e-4, ...all.flatMap(({ standing: { lead } }) => (lead ? [lead.value, lead.low, lead.high].map(Math.abs) : [])));
  const hasBills = all.some((row) => row.standing.model_bill > 0);
  const name = ({ portfolio, standing, colour }) => [
    standing.shared && h("span", { class: "rank" }, String(standing.shared.rank)),
    colour && h("i", { class: "dot", style: { color: `var(--${colour})` } }),
    link(`portfolios/${portfolio.name}`, h("b", {}, portfolio.name)), statePills(portfolio), small(describe(portfolio)),
    (showsStarts || !standing.started_at) && small(lifetime(standing)),
  ];
  const lead = ({ standing }) => standing.lead
    && [leadFigure(standing.lead, reach), standing.halted_at && small(`up to its halt on ${standing.halted_at.slice(0, 10)}`)];
  return box("ranking", table(rows, [
    ["Portfolio", name],
    showsShared && ["Lead in the shared time", ({ standing }) => sharedLead(standing.shared), "shared"],
    ["Net result", ({ standing, portfolio }) => [change(standing.net_return), small(`${signed(netMoney(standing))} ${portfolio.currency}`)]],
    rows[0].standing.ended_at && ["Yardstick", ({ standing }) => standing.lead && signedPercent(standing.constant_return)],
    ["Worst drawdown", ({ standing }) => [percent(standing.max_drawdown), !onFutures && small(`${percent(standing.mean_exposure, 0)} invested`)]],
    onFutures && ["Mean leverage", ({ standing }) => [leverage(standing.margin.mean_leverage), small(`net ${percent(standing.mean_exposure, 0)}`)]],
    onFutures ? ["Costs", marginCosts]
      : ["Costs", ({ standing }) => [number(standing.costs * standing.starting_equity, 2), small(count(standing.fills, "fill"))]],
    ["Model bill", ({ standing }) => (standing.model_bill > 0 ? dollars(standing.model_bill) : soft(standing.model_bill === null ? "unknown" : "none")), !hasBills && "minor"],
    [showsStarts ? "Lead since its own start" : "Lead over a constant holding", lead, "whole"],
  ], { stacked: true, key: (row) => row.portfolio.name }));
}

function marginCosts({ standing: { costs, margin, starting_equity: cash } }) {
  return [amount(costs * cash), ["fees", "slippage", "funding"].map((name) => small(`${name} ${amount(margin[name] * cash)}`))];
}

function lifetime({ started_at: start, ended_at: end }) {
  if (!start) return "begins with the next bar";
  return end ? `${time(start)} to ${time(end)}` : `since ${time(start)}`;
}

const sharedLead = ({ lead, net_return: own, constant_return: yardstick, is_estimate: isEstimate }) =>
  [h("b", {}, `${points(lead)} pts`), small(`${signedPercent(own)} against ${isEstimate ? "about " : ""}${signedPercent(yardstick)}`)];
