// A portfolio's state, its positions and its controls.
import { actionButton } from "../actions.js";
import { send } from "../api.js";
import { h, meter, pill, table } from "../dom.js";
import { gain, number, percent, price } from "../format.js";
import { choice, link, signInLink } from "../navigation.js";

export const STRATEGIES = {
  hybrid: "Trend, memory, debate and policy",
  model: "Run by a model",
  external: "Run by an outside agent",
  debate: "Run by its debate",
  rl: "Reinforcement learning",
  slow_trend: "Slow trend rule",
  trend: "Fast trend rule",
  sma: "Moving averages",
  constant: "A fixed part invested",
  hold: "Buys once and holds",
};

export function describe({ strategy, params = {}, speaker }) {
  const given = Object.entries(params).filter(([name]) => strategy !== "model" || !name.startsWith("instructions"))
    .map(([name, value]) => (value === false ? `no ${name}` : `${name} ${value}`));
  const who = speaker && (strategy === "model" ? speaker : `spoken by ${speaker}`);
  return [STRATEGIES[strategy] ?? strategy, who, ...given].filter(Boolean).join(" · ");
}

export const statePills = ({ state, paused, problem, ended_at: endedAt }) => (endedAt ? [pill("ended")] : [
  state === "halted" && pill("halted", "down"),
  state === "reducing" && pill("selling only", "warn"),
  paused && pill("paused", "warn"),
  problem && pill("failing", "down"),
]).filter(Boolean).map((each) => [" ", each]);

/** An ended standing is among the choices only while it is shown. */
export function portfolioChoice({ portfolio = "main" }, portfolios) {
  const names = new Set([...portfolios.map(({ name }) => name), portfolio]);
  return choice("portfolio", "Portfolio", portfolio, [...names].map((name) => [name, `Portfolio: ${name}`]));
}

const commandButton = (label, command, query, question) =>
  actionButton(label, async () => (await send("POST", `control/${command}`, { query })).message, question);

export function controls({ name, state, paused, ended_at: endedAt }, { signedIn, isGuest }) {
  if (isGuest || endedAt) return null;
  if (!signedIn) return signInLink("Sign in to steer it");
  const query = { portfolio: name };
  return [
    state === "halted" && commandButton("Clear halt", "clear-halt", query),
    paused ? commandButton("Resume", "resume", query) : commandButton("Pause", "pause", query),
    commandButton("Flatten", "flatten", query, `Sell every position of ${name}, and pause it?`),
  ];
}

export function positionsTable({ name, positions }, { steerable = false } = {}) {
  const sell = ({ symbol, dust }) => !dust
    && commandButton("Sell", "flatten", { portfolio: name, symbol }, `Sell all ${symbol} of ${name}, and pause that symbol?`);
  return table(positions, [
    ["Symbol", (each) => [link(["market", { symbol: each.symbol, portfolio: name }], each.symbol), each.dust && " (dust)"]],
    ["Of equity", (each) => [h("span", { class: "minor" }, meter(each.weight)), percent(each.weight)]],
    ["Value", (each) => number(each.value, 2)],
    ["Unrealised", (each) => gain(each.unrealised)],
    steerable && ["Stop", (each) => (each.stop ? price(each.stop) : "none"), "minor"],
    steerable && ["", sell],
  ], { empty: "All in cash.", key: (each) => each.symbol });
}

export const pausedSymbols = ({ name, paused, paused_symbols: symbols }, signedIn) => !paused && symbols.map((symbol) =>
  h("p", { class: "facts", key: symbol }, pill(`${symbol} is paused`, "warn"),
    signedIn && commandButton(`Resume ${symbol}`, "resume", { portfolio: name, symbol })));
