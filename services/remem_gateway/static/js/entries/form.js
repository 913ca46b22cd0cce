// The form for a new portfolio. It is built once and never patched, so no refresh can touch what is typed.
import { send } from "../api.js";
import { banner, box, h, remark, select, text } from "../dom.js";
import { link } from "../navigation.js";
import { STRATEGIES } from "../parts/portfolios.js";
import { patchChildren } from "../patch.js";
import { onFutures } from "../venue.js";
import { showAgent } from "./agent.js";
import { field, numberInput, showField, textInput } from "./fields.js";
import { ModelChoice } from "./model.js";

const KINDS = [
  ["model", "A language model"],
  ["debate", "Three characters on one model"],
  ["external", "An outside agent"],
  ["built-in", "A built-in strategy"],
];
const PERIODS = [["15m", "Every 15 minutes"], ["1h", "Every hour"], ["4h", "Every 4 hours"], ["12h", "Every 12 hours"], ["1d", "Every day"]];
/** By built-in strategy: parameters to show as examples. */
const EXAMPLES = {
  sma: "fast = 20\nslow = 60", trend: "exposure = 0.7", constant: "exposure = 0.35", hold: "", slow_trend: "", hybrid: "memory = false\ndebate = false",
  neutral: "coins = 20\nexposure = 0.5",
};
const TYPING_MS = 400;
const UNNAMED = "not-yet-named";

const model = new ModelChoice();
const kind = select("Who decides", "model", KINDS);
const name = textInput({ required: true, maxlength: 40 });
const every = select("How often", "4h", PERIODS);
const instructions = h("textarea", { rows: 5, placeholder: "Such as: Follow strong trends. Risk little on any one coin, and stay in cash when unsure." });
const strategy = select("Strategy", "sma", Object.keys(EXAMPLES).map((each) => [each, `${each}: ${STRATEGIES[each]}`]));
const maxLeverage = numberInput("As in the settings");
const parameters = h("textarea", { rows: 3, spellcheck: "false" });
const cost = h("div", { "aria-live": "polite" });
const outcome = h("div", { "aria-live": "polite" });
const testButton = h("button", { type: "button", onclick: () => attempt("The model is taking a turn on a made-up market…", test) }, "Test the model");
const startButton = h("button", { class: "primary" }, "Start");
const aboutAgents = remark("Such as a script, an MCP client or a TradingView alert. You get a token for this portfolio alone, and commands to paste.");

const form = h("form", { class: "card", key: "entry", "aria-label": "New portfolio", onsubmit, oninput: changed, onchange: changed },
  h("h2", {}, "New portfolio"),
  box("fields", field("Who decides", kind), field("Name", name, "Letters, digits, dashes and underscores"), field("How often", every), field("Strategy", strategy),
    field("Most leverage", maxLeverage, "What the sizes of its longs and shorts may add up to, such as 2")),
  model.node,
  box("fields",
    field("Instructions", instructions, "In plain words. The market, its account, its limits and the shape of its reply are always added", "wide"),
    field("Parameters", parameters, "One on each line, as name = value. Any that you leave out has its default", "wide")),
  aboutAgents, cost, outcome,
  box("filters", testButton, startButton));
form.takeOver = () => {};

const hasModel = () => ["model", "debate"].includes(kind.value);
let [costTimer, costAskedFor] = [0, ""];

function changed() {
  model.node.hidden = testButton.hidden = cost.hidden = !hasModel();
  aboutAgents.hidden = kind.value !== "external";
  showField(every, hasModel());
  showField(instructions, kind.value === "model");
  for (const control of [strategy, parameters]) showField(control, kind.value === "built-in");
  parameters.placeholder = EXAMPLES[strategy.value];
  clearTimeout(costTimer);
  costTimer = setTimeout(showCost, TYPING_MS);
}

function entry() {
  const params = {
    model: () => ({ every: every.value, instructions: instructions.value }),
    debate: () => ({ every: every.value }),
    external: () => ({}),
    "built-in": () => parsed(parameters.value),
  }[kind.value]();
  const broker = onFutures && maxLeverage.value ? { max_leverage: Number(maxLeverage.value) } : undefined;
  return { name: name.value.trim(), strategy: kind.value === "built-in" ? strategy.value : kind.value, params, broker };
}

function parsed(lines) {
  return Object.fromEntries(lines.split("\n").filter((line) => line.trim()).map((line) => {
    const [, key, value] = line.match(/^\s*(\w+)\s*=\s*(.*?)\s*$/) ?? [];
    if (!key) throw new Error(`Write each parameter as name = value. This line is not: ${line}`);
    try {
      return [key, JSON.parse(value)];
    } catch {
      return [key, value];
    }
  }));
}

const askCost = (portfolio) => send("POST", "portfolios/cost", { body: { ...portfolio, ...model.planned(portfolio.name) } });

async function showCost() {
  const portfolio = hasModel() && model.isChosen && { ...entry(), name: UNNAMED };
  const question = JSON.stringify(portfolio && [portfolio, model.planned(UNNAMED)]);
  if (question === costAskedFor) return;
  costAskedFor = question;
  const words = portfolio ? await askCost(portfolio).then((answer) => answer.text, (error) => error.message) : "Name the model to see it.";
  if (question === costAskedFor) patchChildren(cost, text(h("b", {}, "Cost: "), words));
}

/** `work` gives the banner to show. The buttons are dead meanwhile, so a double click is one. */
async function attempt(meanwhile, work) {
  testButton.disabled = startButton.disabled = true;
  outcome.replaceChildren(banner("note", meanwhile));
  try {
    if (hasModel() && !model.isChosen) throw new Error("Give the model's id, as its provider spells it.");
    outcome.replaceChildren(await work());
  } catch (error) {
    outcome.replaceChildren(banner("bad", error.message));
  }
  testButton.disabled = startButton.disabled = false;
  changed();
  dispatchEvent(new Event("botchange"));
}

async function test() {
  const { works, text: words } = await model.test();
  return banner(works ? "good" : "bad", words);
}

function onsubmit(event) {
  event.preventDefault();
  attempt("Starting…", start);
}

async function start() {
  const portfolio = entry();
  if (hasModel()) {
    await askCost(portfolio); // most refusals come here, before any model is added
    portfolio.llm = await model.entered(portfolio.name);
  }
  const entered = await send("POST", "portfolios", { body: portfolio });
  if (entered.token) showAgent(portfolio.name, entered);
  name.value = "";
  return banner("good", link(`portfolios/${portfolio.name}`, portfolio.name), " is entered, and starts with the next bar.");
}

addEventListener("hashchange", () => {
  model.forgetKey();
  outcome.replaceChildren();
});
changed();

/** `models` are those that the bot knows, if it has just said so. */
export function entryForm(models) {
  showField(maxLeverage, onFutures);
  const neutral = strategy.querySelector("[value=neutral]");
  neutral.hidden = neutral.disabled = !onFutures;
  if (models && !startButton.disabled) model.offer(models);
  return form;
}
