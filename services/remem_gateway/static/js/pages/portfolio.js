// One portfolio: how it does, what it holds, and its controls.
import { get, maybe } from "../api.js";
import { PERCENT_AXIS, lineChart } from "../charts/lines.js";
import { banner, box, card, h, intro, remark, soft, table, tile } from "../dom.js";
import { change, count, dollars, number, percent, signed, time } from "../format.js";
import { link, pager } from "../navigation.js";
import { budgetCard } from "../parts/budget.js";
import { ordersTable } from "../parts/orders.js";
import { controls, describe, pausedSymbols, positionsTable, statePills } from "../parts/portfolios.js";
import { comparison, headline, netMoney, returns } from "../parts/standings.js";
import { fillsTable } from "../parts/trades.js";
import { tripsTable } from "../parts/trips.js";

export default async function portfolio({ id: name, query, signedIn }) {
  const where = { portfolio: name };
  const [held, performance, fills, trips, events, spending] = await Promise.all([
    get("portfolio", where),
    get("performance", { points: 600 }),
    get("fills", { ...where, limit: 6 }),
    get("round-trips", { ...where, limit: 6 }),
    get("events", { ...where, limit: 6, cursor: query.cursor }),
    maybe("spending"),
  ]);
  const standing = performance.standings.find((each) => each.portfolio === name);
  if (!standing) return card("Getting ready", remark("This portfolio opens on the next bar."));
  const { times, equity: { [name]: equity }, yardsticks: { [name]: yardstick = [] } } = performance;
  const yardstickName = `constant ${percent(standing.mean_exposure, 0)}`;
  const beside = (own, other, style) => [
    { name, values: own, colour: "accent", bold: true, ...style },
    { name: yardstickName, times: performance.yardstick_times, values: other, colour: "soft", dashed: true },
  ];
  return [
    box("facts", link("", "← Leaderboard"), h("b", {}, name), soft(describe(held)), statePills(held)),
    intro(headline(standing), comparison(standing), controls(held, signedIn)),
    name !== "main" && held.state_reason && banner("bad", held.state_reason),
    held.problem && banner("bad", held.problem),
    held.forgotten.length > 0 && banner("", `A restart will forget ${held.forgotten.map((each) => `self.${each}`).join(", ")}. `
      + "Only plain data is kept: numbers, text, lists and dicts."),
    tiles(held, standing),
    box("columns",
      card("Return after fees", lineChart("Return", times,
        beside(returns(times, equity, standing), returns(performance.yardstick_times, yardstick, standing)), PERCENT_AXIS)),
      card("Drawdown", lineChart("Drawdown", times,
        beside(drawdowns(equity, Number(held.record_equity)), drawdowns(yardstick), { filled: true, bold: false }), PERCENT_AXIS)),
      card("Positions", positionsTable(held, { steerable: signedIn }), pausedSymbols(held, signedIn)),
      card(["Latest fills", link(["trades", { ...where, show: "fills" }], `All ${count(held.fills, "fill")}`)], fillsTable(fills.items))),
    held.orders.length > 0 && card("Open orders", ordersTable(held)),
    card(["Latest round trips", link(["trades", where], "All round trips")], tripsTable(trips.items)),
    budgetCard(spending, (speaker) => speaker.portfolio === name || (!speaker.portfolio && ["hybrid", "rl"].includes(held.strategy))),
    card(["Events", box("facts", link(["decisions", where], "Its decisions"), link(["debates", where], "Its debates"))],
      table(events.items, [["Time", (event) => time(event.time)], ["What happened", (event) => event.text, "prose"]], { stacked: true }),
      pager(events, query)),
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
  return box("tiles",
    tile("Equity", number(held.equity, 2), `${number(held.cash, 2)} ${held.currency} in cash`),
    tile("Net result", change(standing.net_return), `${signed(netMoney(standing))} ${held.currency}`),
    tile("Drawdown", percent(drawdown, 2), `worst ${percent(standing.max_drawdown, 2)}`
      + (haltWasCleared ? `; ${percent(held.drawdown, 2)} since the halt was cleared` : "")),
    tile("Fees", number(held.costs, 2), `${number(held.costs - held.fees, 2)} of it spread and slippage`),
    standing.model_bill > 0 && tile("Model bill", dollars(standing.model_bill), "counted in the lead"),
    held.checkpoint && tile("Trust in short-term tilts", percent(held.trust, 0), held.trust ? "passed validation" : "no edge in validation"));
}
