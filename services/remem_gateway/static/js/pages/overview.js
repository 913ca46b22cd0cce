// What the forecast trial has shown, and the portfolios, ranked by their lead over a constant holding of the same size.
import { get, maybe } from "../api.js";
import { PERCENT_AXIS, lineChart } from "../charts/lines.js";
import { box, card, h, intro, remark, small, soft, table, text } from "../dom.js";
import { change, count, dollars, number, percent, signed } from "../format.js";
import { link } from "../navigation.js";
import { controls, describe, positionsTable, statePills } from "../parts/portfolios.js";
import { coloured, simulatedNote, skillTable } from "../parts/skill.js";
import { comparison, headline, leadFigure, netMoney, returns } from "../parts/standings.js";
import { fillsTable } from "../parts/trades.js";
import { seriesColour } from "../theme.js";

const BEST_SHOWN = 3;

export default async function overview({ signedIn }) {
  const [portfolios, performance, fills, board] = await Promise.all([
    get("portfolios"), get("performance"), get("fills", { limit: 5 }), maybe("skill"),
  ]);
  const rows = portfolios.items.map((portfolio, index) => ({
    portfolio,
    standing: performance.standings.find((each) => each.portfolio === portfolio.name),
    colour: seriesColour(index),
  })).filter((row) => row.standing);
  if (!rows.length) return card("Getting ready", remark("The portfolios open on the first bar."));
  const [main] = rows;
  // What is known comes first. A halt is known too, and more urgent.
  const trialLeads = board?.items.some((each) => each.verdict === "ahead") && !main.standing.halted_at;
  return [
    trialLeads ? intro(board.headline, board.findings) : intro(headline(main.standing), comparison(main.standing)),
    (board?.items.length > 0 || board?.panel.first_round) && trialCard(board, trialLeads),
    card("Leaderboard", trialLeads && text(h("b", {}, `${headline(main.standing)}. `), comparison(main.standing)), leaderboard(rows), remark(
      "Ranked by lead: the result after fees and the model's bill, less that of a constant holding with the same part invested. "
      + "Holding more wins in a rise and holding less in a fall, so only this lead can show skill. "
      + "While its interval spans zero, it may be luck. An interval takes 30 days, and allows for the number of portfolios and for looking every day.")),
    card("Return after fees", lineChart("Return", performance.times, curves(rows, performance), PERCENT_AXIS, 380)),
    box("columns",
      card(["Positions of main", box("filters", controls(main.portfolio, signedIn))], positionsTable(main.portfolio)),
      card(["Latest fills of main", link(["trades", { show: "fills" }], `All ${count(main.portfolio.fills, "fill")}`)], fillsTable(fills.items))),
  ];
}

function trialCard(board, isIntroduced) {
  const best = coloured(board.items).filter((each) => each.verdict === "ahead").slice(0, BEST_SHOWN);
  return card(["Forecast skill", link("skill", board.items.length ? `All ${count(board.items.length, "entrant")}` : "More")],
    board.items.length > 0 && simulatedNote(board),
    !isIntroduced && text(`${board.headline}. ${board.findings}`),
    best.length > 0 && [text(board.whether_it_pays), skillTable(best, board)]);
}

function leaderboard(rows) {
  const ranked = rows.toSorted((a, b) => (b.standing.lead?.value ?? 0) - (a.standing.lead?.value ?? 0));
  const reach = Math.max(1e-4, ...rows.flatMap(({ standing: { lead } }) => (lead ? [lead.value, lead.low, lead.high].map(Math.abs) : [])));
  const hasBills = rows.some((row) => row.standing.model_bill > 0);
  const name = ({ portfolio, colour }) => [
    h("i", { class: "dot", style: { color: `var(--${colour})` } }),
    link(`portfolios/${portfolio.name}`, h("b", {}, portfolio.name)), statePills(portfolio), small(describe(portfolio)),
  ];
  return table(ranked, [
    ["Portfolio", name],
    ["Net result", ({ standing, portfolio }) => [change(standing.net_return), small(`${signed(netMoney(standing))} ${portfolio.currency}`)]],
    ["Worst drawdown", ({ standing }) => [percent(standing.max_drawdown), small(`${percent(standing.mean_exposure, 0)} invested`)]],
    ["Fees", ({ standing }) => [number(standing.costs * standing.starting_equity, 2), small(count(standing.fills, "fill"))]],
    ["Model bill", ({ standing }) => (standing.model_bill > 0 ? dollars(standing.model_bill) : soft(standing.model_bill === null ? "unknown" : "none")), !hasBills && "minor"],
    ["Lead over a constant holding", ({ standing }) => standing.lead && [leadFigure(standing.lead, reach), standing.halted_at && small(`up to its halt on ${standing.halted_at.slice(0, 10)}`)], "whole"],
  ], { stacked: true, key: (row) => row.portfolio.name });
}

function curves(rows, { times, equity, yardsticks, yardstick_times: yardstickTimes }) {
  const [main] = rows;
  const own = rows.map(({ standing, colour }) =>
    ({ name: standing.portfolio, values: returns(times, equity[standing.portfolio], standing), colour, bold: standing === main.standing }));
  const values = returns(yardstickTimes, yardsticks.main ?? [], main.standing);
  return [...own, { name: "main's yardstick", times: yardstickTimes, values, colour: "text", dashed: true }];
}
