// A portfolio's state, its positions and its controls.
import { actionButton } from "../actions.js";
import { send } from "../api.js";
import { h, meter, pill, remark, small, soft, table } from "../dom.js";
import { amount, count, gain, leverage, number, percent, price, signedPercent } from "../format.js";
import { choice, link, signInLink } from "../navigation.js";
import { isWipedOut, onFutures } from "../venue.js";
import { sidePill } from "./trades.js";

export const STRATEGIES = {
  hybrid: "Trend, memory, debate and policy",
  model: "Run by a model",
  external: "Run by an outside agent",
  debate: "Run by its debate",
  rl: "Reinforcement learning",
  slow_trend: "Slow trend rule",
  neutral: "Long the strong, short the weak",
  trend: "Fast trend rule",
  sma: "Moving averages",
  constant: "A fixed part invested",
  hold: "Buys once and holds",
};

/** Without its signal the hybrid is `no_strategy`. `no_debate` is another thing: one character alone. */
const TURNED_OFF = { debate: "the debate's signal hidden" };

export function describe({ strategy, params = {}, speaker }) {
  const given = Object.entries(params).filter(([name]) => strategy !== "model" || !name.startsWith("instructions"))
    .map(([name, value]) => (value === false ? TURNED_OFF[name] ?? `no ${name}` : `${name} ${value}`));
  const who = speaker && (strategy === "model" ? speaker : `spoken by ${speaker}`);
  return [STRATEGIES[strategy] ?? strategy, who, ...given].filter(Boolean).join(" · ");
}

export const statePills = ({ state, paused, paused_symbols: apart = [], problem, margin, equity, ended_at: endedAt }) => (endedAt ? [pill("ended")] : [
  state === "halted" && pill(isWipedOut({ margin, equity }) ? "wiped out" : "halted", "down"),
  state === "reducing" && pill(onFutures ? "reducing only" : "selling only", "warn"),
  margin?.liquidations > 0 && Number(equity) > 0 && pill("was liquidated", "down"),
  paused && pill("paused", "warn"),
  !paused && apart.length > 0 && pill(`${count(apart.length, "symbol")} paused`, "warn"),
  problem && pill("failing", "down"),
]).filter(Boolean).map((each) => [" ", each]);

/** An ended standing is among the choices only while it is shown. */
export function portfolioChoice({ portfolio = "main" }, portfolios) {
  const names = new Set([...portfolios.map(({ name }) => name), portfolio]);
  return choice("portfolio", "Portfolio", portfolio, [...names].map((name) => [name, `Portfolio: ${name}`]));
}

const commandButton = (label, command, query, question) =>
  actionButton(label, async () => (await send("POST", `control/${command}`, { query })).message, question);

export function controls({ name, state, paused, margin, equity, ended_at: endedAt }, { signedIn, isGuest }) {
  if (isGuest || endedAt || isWipedOut({ margin, equity })) return null;
  if (!signedIn) return signInLink("Sign in to steer it");
  const query = { portfolio: name };
  return [
    state === "halted" && commandButton("Clear halt", "clear-halt", query),
    paused ? commandButton("Resume", "resume", query) : commandButton("Pause", "pause", query),
    commandButton("Flatten", "flatten", query, `${margin ? "Close" : "Sell"} every position of ${name}, and pause it?`),
  ];
}

export function positionsTable({ name, positions, margin }, { steerable = false } = {}) {
  const verb = margin ? "Close" : "Sell";
  const close = ({ symbol, dust }) => !dust
    && commandButton(verb, "flatten", { portfolio: name, symbol }, `${verb} all ${symbol} of ${name}, and pause that symbol?`);
  const reach = Math.max(1, ...positions.map((each) => Math.abs(each.weight)));
  const size = ({ weight }) => (margin ? meter(0.5 + weight / (2 * reach), 0.5) : meter(weight));
  return table(positions, [
    ["Symbol", (each) => [link(["market", { symbol: each.symbol, portfolio: name }], each.symbol), each.dust && " (dust)", margin && [" ", sidePill(each.side)]]],
    ["Of equity", (each) => [h("span", { class: "minor" }, size(each)), percent(each.weight)]],
    ["Value", (each) => amount(each.value)],
    ["Unrealised", (each) => gain(each.unrealised)],
    margin && ["Funding paid", (each) => amount(each.funding)],
    margin && ["Liquidation price", liquidationPrice],
    steerable && ["Stop", (each) => (each.stop ? price(each.stop) : "none"), !margin && "minor"],
    steerable && ["", close],
  ], { empty: margin ? "No position is open." : "All in cash.", stacked: Boolean(margin), key: (each) => each.symbol });
}

const liquidationPrice = ({ liquidation_price: at, price: now }) =>
  (at ? [price(Number(at).toPrecision(6)), small(signedPercent(at / now - 1, 1))] : soft("none"));

/** What stands under a margin account's positions. */
export const marginRemark = ({ margin, positions }) => margin && positions.length > 0 && remark(
  `Leverage is ${leverage(margin.leverage)}. `,
  margin.liquidation_distance === null ? "No move of prices could liquidate these positions."
    : `All are liquidated if equity falls to ${number(margin.maintenance, 2)}, as it would if every price went ${percent(margin.liquidation_distance)} against them. `
      + "A liquidation price holds while no other price moves.");

/** A symbol's own pause outlasts the portfolio's, and can be lifted only after it. */
export const pausedSymbols = ({ name, paused, paused_symbols: symbols }, signedIn) => symbols.map((symbol) =>
  h("p", { class: "facts", key: symbol }, pill(`${symbol} is paused`, "warn"),
    paused ? soft("It stays so when the portfolio resumes.") : signedIn && commandButton(`Resume ${symbol}`, "resume", { portfolio: name, symbol })));
