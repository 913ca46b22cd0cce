// Entering a model, an outside agent or a built-in strategy while the bot runs, and retiring them.
import { maybe } from "../api.js";
import { card, h, intro, text } from "../dom.js";
import { agentCards } from "../entries/agent.js";
import { entryForm } from "../entries/form.js";
import { modelsCard, portfoliosCard, tokensCard } from "../entries/lists.js";
import { signInLink } from "../navigation.js";

export default async function enter({ signedIn, status }) {
  const top = intro("Enter the arena", "A new portfolio starts from fresh cash with the next bar. Nothing needs a restart, and no real order is ever placed.");
  if (!signedIn) {
    return [top, card("Only the owner can enter or retire",
      text("Open the link that the bot printed when it started. ", h("code", {}, "remem login"), " prints it again, and you can ", signInLink("paste it here"), "."))];
  }
  // An error in place of the page would take the form with it.
  const [portfolios, models, tokens] = await Promise.all([maybe("portfolios"), maybe("models"), maybe("tokens")]);
  return [
    top,
    agentCards(status.symbols),
    entryForm(models?.items),
    portfolios && portfoliosCard(portfolios.items),
    models && modelsCard(models.items),
    tokens && tokensCard(tokens.items),
  ];
}
