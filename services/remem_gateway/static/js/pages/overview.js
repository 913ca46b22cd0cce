// What the bot holds, and whether it beats holding.
import { get, maybe, post } from "../api.js";
import { lineChart } from "../charts.js";
import { box, card, h, link, meter, remark, table, tile } from "../dom.js";
import { change, count, gain, number, percent, price, signed, time } from "../format.js";
import { fillsTable } from "../parts.js";

const NAMES = { main: "The bot", hold: "Holding", trend: "Trend rule", no_memory: "No memory", no_strategy: "No debate input" };

export async function overview(context) {
  const [portfolio, performance, fills, events, spending] = await Promise.all([
    get("portfolio"), get("performance"), get("fills", { limit: 6 }), get("events", { limit: 5 }), maybe("spending"),
  ]);
  const standings = Object.keys(NAMES).map((name) => performance.standings.find((each) => each.portfolio === name)).filter(Boolean);
  const times = performance.times.map(Date.parse);
  const series = (name, shape) => ({ name: NAMES[name], values: shape(performance.equity[name] ?? [], Number(portfolio.starting_cash)) });
  const label = (value) => `${signed(value * 100)}%`;
  return [
    box("heading", h("h1", {}, headline(standings)), controls(portfolio, context)),
    tiles(portfolio, standings, spending),
    card("Return after costs, beside the shadow portfolios",
      lineChart("Return", times, Object.keys(NAMES).map((name) => series(name, returns)), label)),
    box("columns",
      card("Positions", positions(portfolio)),
      card("Standings", standingsTable(standings), remark("Shadows trade the same bars at the same costs. A lead over days or weeks is mostly luck.")),
      card(["Latest fills", link("decisions", "All decisions")], fillsTable(fills.items)),
      card("Drawdown", lineChart("Drawdown", times, ["main", "hold"].map((name) => series(name, drawdowns)), label, { height: 200, area: true }))),
    card("Events", table(events.items, [["Time", (event) => time(event.time)], ["What happened", (event) => event.text, "prose"]])),
  ];
}

const returns = (equity, start) => equity.map((value) => value / start - 1);

function drawdowns(equity, start) {
  let peak = start;
  return equity.map((value) => value / (peak = Math.max(peak, value)) - 1);
}

function headline([own, held]) {
  if (!own?.fills) return "No trades yet.";
  const lead = (own.net_return - held.net_return) * 100;
  return `${number(Math.abs(lead), 2)} points ${lead < 0 ? "behind" : "ahead of"} holding, with ${percent(own.mean_exposure, 0)} invested on average.`;
}

function controls(portfolio, { signedIn, refresh }) {
  if (!signedIn) return h("a", { href: "/login" }, "Sign in to pause or flatten");
  const button = (text, command, question) => h("button", {
    onclick: () => (!question || confirm(question)) && post(`control/${command}`).then(() => refresh(), (error) => alert(error.message)),
  }, text);
  return box("filters",
    portfolio.state === "halted" && button("Clear halt", "clear-halt"),
    portfolio.paused ? button("Resume", "resume") : button("Pause", "pause"),
    button("Flatten", "flatten", "Sell every position and pause?"));
}

function tiles(portfolio, [own, held], spending) {
  return box("tiles",
    tile("Equity", number(portfolio.equity, 2), `${number(portfolio.cash, 2)} ${portfolio.currency} in cash`),
    tile("Net return", change(own?.net_return ?? 0), `holding: ${signed((held?.net_return ?? 0) * 100)}%`),
    tile("Drawdown", percent(portfolio.drawdown, 2), `worst: ${percent(own?.max_drawdown ?? 0, 2)}`),
    tile("Trading costs", number(portfolio.costs, 2), `${number(portfolio.fees, 2)} in fees, ${count(portfolio.fills, "fill")}`),
    spending && tile("LLM spend", `$${number(spending.total.cost_usd, 2)}`, `today: ${spending.today.calls} of ${number(spending.daily_calls)} calls`),
    tile("Trust in direction", percent(portfolio.trust, 0), portfolio.trust ? "passed validation" : "no edge in validation"));
}

const positions = (portfolio) => table(portfolio.positions, [
  ["Symbol", (each) => [link(`market?symbol=${encodeURIComponent(each.symbol)}`, each.symbol), each.dust && " (dust)"]],
  ["Weight", (each) => [meter(each.weight), percent(each.weight)]],
  ["Price", (each) => price(each.price)],
  ["Value", (each) => number(each.value, 2)],
  ["Unrealised", (each) => gain(each.unrealised)],
], "All in cash.");

const standingsTable = (standings) => table(standings, [
  ["Portfolio", (each) => NAMES[each.portfolio]],
  ["Net", (each) => change(each.net_return)],
  ["Worst drawdown", (each) => percent(each.max_drawdown, 2)],
  ["Exposure", (each) => percent(each.mean_exposure, 0)],
  ["Costs", (each) => percent(each.costs, 2)],
  ["Fills", (each) => number(each.fills)],
]);
