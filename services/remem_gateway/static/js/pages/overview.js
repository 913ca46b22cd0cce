// What the forecast trial has shown, and the portfolios, ranked by their lead over a constant holding of the same size.
import { get, maybe } from "../api.js";
import { PERCENT_AXIS, lineChart } from "../charts/lines.js";
import { box, card, h, intro, remark, text } from "../dom.js";
import { count } from "../format.js";
import { link } from "../navigation.js";
import { endedCard, leaderboard, sinceChoice } from "../parts/leaderboard.js";
import { controls, marginRemark, positionsTable } from "../parts/portfolios.js";
import { sharingCard } from "../parts/sharing.js";
import { coloured, simulatedNote, skillTable, trialIntro } from "../parts/skill.js";
import { comparison, headline, ownCurve, returns } from "../parts/standings.js";
import { fillsTable } from "../parts/trades.js";
import { seriesColour } from "../theme.js";

const BEST_SHOWN = 3;
const CURVES = 10;

export default async function overview({ query, ...viewer }) {
  const [portfolios, performance, fills, board] = await Promise.all([
    get("portfolios"), get("performance", { since: query.since, ended: true, curves: CURVES }), get("fills", { limit: 5 }), maybe("skill"),
  ]);
  const drawn = portfolios.items.map((each) => each.name).filter((name) => Object.hasOwn(performance.equity, name));
  const rows = portfolios.items.map((portfolio) => ({
    portfolio,
    standing: performance.standings.find((each) => each.portfolio === portfolio.name),
    colour: drawn.includes(portfolio.name) && seriesColour(drawn.indexOf(portfolio.name)),
  })).filter((row) => row.standing);
  if (!rows.length) return card("Getting ready", remark("The portfolios open on the first bar."));
  const [main] = rows;
  // What is known comes first. A halt is known too, and more urgent.
  const trialLeads = board?.items.some((each) => each.verdict === "ahead") && !main.standing.halted_at;
  return [
    trialLeads ? trialIntro(board) : intro(headline(main.standing), comparison(main.standing)),
    (board?.items.length > 0 || board?.panel.first_round) && trialCard(board, trialLeads),
    card(["Leaderboard", sinceChoice(performance, query)],
      trialLeads && text(h("b", {}, `${headline(main.standing)}. `), comparison(main.standing)), leaderboard(rows, performance)),
    endedCard(performance),
    card("Return after costs", lineChart("Return", performance.times, curves(rows, performance), PERCENT_AXIS, 380),
      performance.start_times.length > 1 && remark("Each curve begins at its own start."),
      rows.length > CURVES && remark(`Of ${count(rows.length, "portfolio")}, only main and the best ranked are drawn.`)),
    box(main.portfolio.margin ? "stack" : "columns",
      card(["Positions of main", box("filters", controls(main.portfolio, viewer))], positionsTable(main.portfolio), marginRemark(main.portfolio)),
      card(["Latest fills of main", link(["trades", { show: "fills" }], `All ${count(main.portfolio.fills, "fill")}`)], fillsTable(fills.items))),
    sharingCard(query, viewer),
  ];
}

function trialCard(board, isIntroduced) {
  const ahead = coloured(board.items).filter((each) => each.verdict === "ahead");
  // The network's variants score much alike, so the best stands for all.
  const network = ahead.find((each) => each.kind === "network");
  const best = ahead.filter((each) => each.kind !== "network" || each === network).slice(0, BEST_SHOWN);
  return card(["Forecast skill", link("skill", board.items.length ? `All ${count(board.items.length, "entrant")}` : "More")],
    board.items.length > 0 && simulatedNote(board),
    !isIntroduced && text(`${board.headline}. ${board.findings}`),
    best.length > 0 && [text(board.whether_it_pays), skillTable(best, board)]);
}

function curves(rows, { times, equity, yardsticks, yardstick_times: yardstickTimes }) {
  const [main] = rows;
  const own = rows.filter((row) => row.colour && row.standing.started_at).map(({ standing, colour }) =>
    ({ name: standing.portfolio, ...returns(ownCurve(times, equity[standing.portfolio], standing)), colour, bold: standing === main.standing }));
  const yardstick = returns(ownCurve(yardstickTimes, yardsticks.main ?? [], main.standing));
  return [...own, { name: "main's yardstick", ...yardstick, colour: "text", dashed: true }];
}
