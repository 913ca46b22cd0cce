// One portfolio: how it does, what it holds, and its controls.
import { get, maybe } from "../api.js";
import { PERCENT_AXIS, lineChart } from "../charts/lines.js";
import { banner, box, card, h, intro, remark, soft, tile } from "../dom.js";
import { amount, change, count, dollars, leverage, number, percent, signed, time } from "../format.js";
import { link } from "../navigation.js";
import { budgetCard } from "../parts/budget.js";
import { BUT_SUMMARIES, eventsTable } from "../parts/events.js";
import { ordersTable } from "../parts/orders.js";
import { paymentsTable } from "../parts/payments.js";
import { controls, describe, marginRemark, pausedSymbols, positionsTable, statePills } from "../parts/portfolios.js";
import { comparison, headline, netMoney, ownCurve, periodOf, returns } from "../parts/standings.js";
import { fillsTable } from "../parts/trades.js";
import { tripsTable } from "../parts/trips.js";
import { instructionsCard, turnsTable } from "../parts/turns.js";
import { onFutures } from "../venue.js";

const RUN_BY_A_MODEL = ["model", "debate"];
/** As in the alert rule LiquidationNear. */
const NEAR_LIQUIDATION = 0.05;

export default async function portfolio({ id, ...viewer }) {
  const [name, { isGuest }] = [decodeURIComponent(id), viewer];
  const where = { portfolio: name };
  const [held, performance, fills, trips, events, spending, payments] = await Promise.all([
    get("portfolio", where),
    get("performance", { ...where, ended: true, points: 600 }),
    get("fills", { ...where, limit: 6 }),
    get("round-trips", { ...where, limit: 6 }),
    get("events", { ...where, kind: BUT_SUMMARIES, limit: 6 }),
    isGuest ? null : maybe("spending"),
    onFutures && get("payments", { ...where, limit: 6 }),
  ]);
  const standing = performance.standings.find((each) => each.portfolio === name);
  if (!standing?.started_at) {
    return held.ended_at ? card(`${name} has ended`, remark("It never saw a bar.")) : card("Getting ready", remark("This portfolio opens on the next bar."));
  }
  const [runs, takesTurns] = [!held.ended_at, held.strategy === "model"];
  const steerable = runs && viewer.signedIn;
  const turns = takesTurns && !isGuest && await maybe("debates", { ...where, ...periodOf(standing), limit: 6 });
  const readsShared = ["hybrid", "rl"].includes(held.strategy) && held.params.debate !== false;
  const debates = RUN_BY_A_MODEL.includes(held.strategy) ? where : readsShared && {};
  const positions = card(runs ? "Positions" : "Positions at its end", positionsTable(held, { steerable }), marginRemark(held), runs && pausedSymbols(held, steerable));
  return [
    box("facts", link("", "← Leaderboard"), h("b", {}, name), soft(describe(held)), statePills(held), soft(`since ${time(standing.started_at)}`)),
    intro(headline(standing), comparison(standing), controls(held, viewer)),
    otherStandings(standing, performance.standings),
    runs && name !== "main" && held.state_reason && banner("bad", held.state_reason),
    held.problem && banner("bad", held.problem),
    runs && held.forgotten.length > 0 && banner("", `A restart will forget ${held.forgotten.map((each) => `self.${each}`).join(", ")}. `
      + "Only plain data is kept: numbers, text, lists and dicts."),
    tiles(held, standing),
    held.margin && positions,
    box("columns",
      charts(held, standing, performance),
      !held.margin && positions,
      card(["Latest fills", link(["trades", { ...where, show: "fills" }], `All ${count(held.fills, "fill")}`)], fillsTable(fills.items)),
      payments && card(["Latest payments", link(["trades", { ...where, show: "payments" }], "All payments")], paymentsTable(payments.items))),
    held.orders.length > 0 && card("Open orders", ordersTable(held)),
    takesTurns && !isGuest && instructionsCard(held.params),
    turns && card(["Latest turns", link(["debates", where], "All turns")], turnsTable(turns.items)),
    card(["Latest round trips", box("facts", link(["decisions", where], "Its decisions"), link(["trades", where], "All round trips"))], tripsTable(trips.items)),
    runs && budgetCard(spending, [held], (speaker) => speaker.portfolio === name || (!speaker.portfolio && readsShared)),
    card(["Events", box("facts",
      debates && !takesTurns && !isGuest && link(["debates", debates], "Its debates"),
      name === "main" && link(["events", { kind: "day" }], "Daily summaries"),
      link(["events", { ...where, kind: "all" }], "All events"))],
    eventsTable(events.items)),
  ];
}

/** A new strategy, model or prompt ends one standing of a portfolio and begins the next. */
function otherStandings(own, all) {
  const startOf = (each) => (each.started_at ? Date.parse(each.started_at) : each.ended_at ? 0 : Infinity);
  const inOrder = all.toSorted((a, b) => startOf(a) - startOf(b));
  const [earlier, next] = [inOrder.slice(0, inOrder.indexOf(own)), inOrder[inOrder.indexOf(own) + 1]];
  const linked = (each) => link(`portfolios/${each.portfolio}`, each.portfolio);
  return (own.ended_at || earlier.length > 0) && banner("note",
    own.ended_at && "This standing has ended, and is shown at its last prices. ",
    next && ["It was followed by ", linked(next), ", from fresh cash. "],
    earlier.length > 0 && ["Before it came ", earlier.map((each, index) => [index > 0 && ", ", linked(each)]), "."]);
}

function charts(held, standing, { times, equity, yardstick_times: yardstickTimes, yardsticks }) {
  const own = ownCurve(times, equity[held.name], standing);
  const yardstick = ownCurve(yardstickTimes, yardsticks[held.name] ?? [], standing);
  const beside = (ours, theirs) => [
    { name: held.name, colour: "accent", bold: true, ...ours },
    { name: `constant ${percent(standing.mean_exposure, 0)}`, times: yardstick.times, colour: "soft", dashed: true, ...theirs },
  ];
  const fall = { values: drawdowns(own.equity, Number(held.record_equity)), filled: true, bold: false };
  return [
    card("Return after costs", lineChart("Return", own.times, beside(returns(own), returns(yardstick)), PERCENT_AXIS)),
    card("Drawdown", lineChart("Drawdown", own.times, beside(fall, { values: drawdowns(yardstick.equity) }), PERCENT_AXIS)),
  ];
}

/** The curve is a sample, which can miss the true `record`. That stands in from the sample's highest point on. */
function drawdowns(equity, record = 0) {
  const highest = Math.max(...equity);
  let peak = 0;
  return equity.map((value) => {
    peak = Math.max(peak, value);
    return value / (peak === highest ? Math.max(record, peak) : peak) - 1;
  });
}

function tiles(held, standing) {
  const drawdown = Math.max(0, 1 - held.equity / held.record_equity);
  const haltWasCleared = Number(held.peak_equity) < Number(held.record_equity);
  const spare = held.margin ? `${number(held.margin.free, 2)} ${held.currency} of free margin` : `${number(held.cash, 2)} ${held.currency} in cash`;
  return box("tiles",
    tile("Equity", number(held.equity, 2), held.margin && held.ended_at ? held.currency : spare),
    tile("Net result", change(standing.net_return), `${signed(netMoney(standing))} ${held.currency}`),
    tile("Drawdown", percent(drawdown, 2), `worst ${percent(standing.max_drawdown, 2)}`
      + (haltWasCleared ? `; ${percent(held.drawdown, 2)} since the halt was cleared` : "")),
    held.margin ? marginTiles(held) : tile("Fees and slippage", number(held.costs, 2), `fees ${amount(held.fees)}, slippage ${amount(held.slippage)}`),
    standing.model_bill > 0 && tile("Model bill", dollars(standing.model_bill), "counted in the lead"),
    held.checkpoint && tile("Trust in short-term tilts", percent(held.trust, 0), held.trust ? "passed validation" : "no edge in validation"));
}

/** The limit of a portfolio that has ended is not known. */
function marginTiles({ margin, positions, fees, slippage, funding, costs, ended_at: endedAt }) {
  const [distance, net] = [margin.liquidation_distance, positions.reduce((sum, each) => sum + each.weight, 0)];
  const tone = distance !== null && distance < NEAR_LIQUIDATION && "down";
  return [
    tile("Leverage", leverage(margin.leverage), `${endedAt ? "" : `at most ${leverage(margin.max_leverage)}; `}net ${percent(net, 0)} of equity`),
    tile("To liquidation", h("span", { class: tone }, distance === null ? "none" : percent(distance)),
      margin.liquidations ? `${count(margin.liquidations, "liquidation")} so far` : distance === null ? "no move could do it" : "if every price goes against it"),
    tile("Costs", amount(costs), `fees ${amount(fees)}, slippage ${amount(slippage)}, funding paid ${amount(funding)}`),
  ];
}
