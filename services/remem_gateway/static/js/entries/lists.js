// What has been entered: portfolios, models and tokens. What the settings file defines cannot be changed here.
import { actionButton, perform } from "../actions.js";
import { send } from "../api.js";
import { box, card, folded, h, pill, remark, small, soft, table } from "../dom.js";
import { dollars, number, time } from "../format.js";
import { link } from "../navigation.js";
import { describe, statePills } from "../parts/portfolios.js";
import { showAgent } from "./agent.js";
import { keyInput } from "./fields.js";

const byName = { stacked: true, key: (each) => each.name };
const ofTheFile = () => pill("settings file");
const enteredFirst = (items) => items.toSorted((a, b) => b.entered - a.entered);
const retireButton = (route, name, question) => actionButton("Retire", async () => (await send("DELETE", `${route}/${name}`)).message, question);

export function portfoliosCard(portfolios) {
  const newToken = (name) => actionButton("New token", async () => {
    showAgent(name, await send("POST", "tokens", { body: { portfolio: name } }));
    return "Its other tokens work until you revoke them.";
  });
  const actions = ({ name, strategy, entered }) => box("filters",
    strategy === "external" && newToken(name),
    entered ? retireButton("portfolios", name, `Retire ${name}? Its standing ends for good, and its record stays readable.`) : ofTheFile());
  return card("Portfolios", box("names", table(enteredFirst(portfolios), [
    ["Portfolio", (each) => [link(`portfolios/${each.name}`, h("b", {}, each.name)), statePills(each), small(describe(each))]],
    ["", actions, "actions"],
  ], byName)));
}

export function modelsCard(models) {
  const actions = ({ name, entered }) => box("filters",
    entered ? [keyForm(name), retireButton("models", name, `Retire the model ${name}, and delete its key?`)] : ofTheFile());
  return card("Models", box("names", table(enteredFirst(models), [
    ["Model", (each) => [h("b", {}, each.name), small(`${each.model} at ${each.base_url || "Google"}`)]],
    ["Key", (each) => (each.has_key ? "kept" : soft("none"))],
    ["A day, at most", (each) => [dollars(each.daily_usd), small(`${number(each.daily_calls)} calls`)]],
    ["Runs", (each) => each.portfolios.join(", ") || soft("nothing"), "wraps"],
    ["", actions, "actions"],
  ], byName)));
}

function keyForm(name) {
  const onsubmit = (event) => {
    event.preventDefault();
    const form = event.currentTarget;
    const input = form.querySelector("input");
    if (!confirm(`Replace the key of ${name}? The old one is deleted.`)) return;
    perform(form.querySelector("button"), async () => {
      await send("PUT", `models/${name}/key`, { body: { api_key: input.value } });
      input.value = "";
      form.closest("details").open = false;
      return `The key of ${name} is replaced.`;
    });
  };
  return folded("Replace its key",
    h("form", { class: "filters", onsubmit }, keyInput({ required: true, value: "", "aria-label": `New key of ${name}`, placeholder: "The new key" }), h("button", {}, "Replace")));
}

export function tokensCard(tokens) {
  const revoke = ({ id }) => box("filters", actionButton("Revoke", async () => {
    await send("DELETE", `tokens/${id}`);
    return "It is revoked.";
  }, "Revoke this token? Whoever uses it is locked out at once."));
  return card("Tokens and links", box("names", table(tokens, [
    ["May", (each) => [each.portfolio ? `Trade ${each.portfolio}` : "Only read", small([each.id, each.label].filter(Boolean).join(" · "))]],
    ["Made", (each) => time(each.created_at)],
    ["", revoke, "actions"],
  ], { empty: "There are none.", stacked: true })), remark("Each is shown once, when it is made. The ", link("", "overview"), " makes read-only links."));
}
