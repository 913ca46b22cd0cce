// What a decision folds away: the market's state, the policy's forecast and the risk checks.
import { box, foldedCard, h, meter, pill, table, text } from "../dom.js";
import { capital, percent, signed, signedPercent, words } from "../format.js";

const FEATURES = {
  return: "Return over {}, in deviations",
  vol: "Volatility over {}, against the usual (log)",
  range: "Range over {}, against the usual (log)",
  volume: "Volume over {}, against the usual (log)",
};
const CHECKS = { not_trading: "Market open", paused: "Pause", halted: "Drawdown halt", min_hold: "Minimum hold", below_minimum: "Order size", late: "Timely bar" };
const CALENDAR = /_(sin|cos)$|^weekend$/;
const WITHOUT = { state: "Without the market's state", memory: "Without memory", strategy: "Without the debate's signal" };

function featureName(name) {
  const [, kind, length] = name.match(/^([a-z]+)_(\d+[a-z]+)$/) ?? [];
  if (name === "vol_level") return "Volatility, against a typical level (log)";
  return FEATURES[kind]?.replace("{}", length) ?? capital(words(name));
}

function stateTable(title, state) {
  const rows = Object.entries(state ?? {}).filter(([name]) => !CALENDAR.test(name));
  return rows.length > 0 && table(rows, [
    [title, ([name]) => featureName(name), "prose"],
    ["Value", ([, value]) => [meter(0.5 + value / 6, 0.5), signed(value)]],
  ]);
}

export function stateCard({ state, slow }) {
  const tables = [stateTable("From daily bars", slow?.state), stateTable("From trading bars", state)].filter(Boolean);
  return tables.length > 0 && foldedCard("The market as it saw it", box("columns", tables));
}

export function policyCard({ forecast, without, gate, share, checkpoint }) {
  if (!forecast) return null;
  const rows = [["With every input", forecast], ...Object.entries(without).map(([name, each]) => [WITHOUT[name], each])];
  const levelCount = forecast.probabilities.length - 1;
  return foldedCard("The policy's short-term forecast",
    gate && text(gateSentence(forecast, gate)),
    box("columns",
      table([...forecast.probabilities.entries()], [
        ["It would hold, of equity", ([index]) => percent((share * index) / levelCount, 2)],
        ["Probability", ([, chance]) => [meter(chance), percent(chance)]],
      ]),
      table(rows, [
        ["Forecast", ([name]) => name],
        ["Price change", ([, each]) => signedPercent(each.edge_bps / 1e4, 3)],
        ["Yearly volatility", ([, each]) => percent(each.annual_vol)],
      ])),
    h("small", {}, `Checkpoint ${checkpoint}`));
}

/** A forecast of a fall is a gain for holding less, which is why the two can differ in sign. */
function gateSentence({ edge_bps: edge }, { trust, gain_bps: gain, hurdle_bps: hurdle }) {
  const size = (bps) => percent(Math.abs(bps) / 1e4, 3);
  const expects = `It expects the price to ${edge < 0 ? "fall" : "rise"} ${size(edge)}.`;
  if (!trust) return `${expects} That played no part: it showed no edge on direction in validation.`;
  if (!gain) return `${expects} It already leans as far as it wants to.`;
  const clears = gain > hurdle ? "clears" : "does not clear";
  return `${expects} Leaning ${gain * edge > 0 ? "towards more" : "towards less"} of the coin would ${gain > 0 ? "gain" : "lose"} that much `
    + `on the amount moved, which ${clears} the hurdle of ${size(hurdle)} that fees set.`;
}

export const checksCard = ({ checks }) => checks.length > 0 && foldedCard("Risk checks", table(checks, [
  ["Check", (check) => [check.passed ? pill("passed", "up") : pill("refused", "down"), " ", CHECKS[check.name] ?? capital(words(check.name))]],
  ["Detail", (check) => check.detail, "prose"],
], { stacked: true, key: (check) => check.name }));
