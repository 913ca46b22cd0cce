// An outside agent's token, with the commands that put it to use.
import { actionButton, copyable } from "../actions.js";
import { card, h, remark, text } from "../dom.js";
import { isOfThisMachine } from "../parts/sharing.js";

/** The bot keeps only their hashes, so each stays here until it is put away. */
let unsaved = [];

export function showAgent(portfolio, { token, public_url }) {
  unsaved = [{ portfolio, token, origin: public_url ?? location.origin }, ...unsaved];
  scrollTo(0, 0);
}

export const agentCards = ([symbol = "BTCUSDT"]) => unsaved.map((agent) => {
  const { portfolio, token, origin } = agent;
  const route = `${origin}/api/v1/portfolios/${portfolio}`;
  const putAway = async () => {
    unsaved = unsaved.filter((each) => each !== agent);
    return "The token works until you revoke it.";
  };
  const targets = { weights: { [symbol]: 0.25 }, reason: "Why, in your own words" };
  const mcp = { mcpServers: { remem: { type: "http", url: `${origin}/mcp`, headers: { Authorization: `Bearer ${token}` } } } };
  return card([`The token of ${portfolio}`, actionButton("I have saved it", putAway)],
    text(h("b", {}, "It is shown this once. "), "It trades this portfolio, and can change nothing else."),
    copyable("Token", token),
    copyable("Set its targets with curl", [
      `curl -X PUT ${route}/targets`, `-H 'Authorization: Bearer ${token}'`, "-H 'Content-Type: application/json'", `-d '${JSON.stringify(targets)}'`,
    ].join(" \\\n  ")),
    copyable("An MCP client's settings", JSON.stringify(mcp, null, 2)),
    copyable("A webhook's address", `${origin}/api/v1/webhook`),
    copyable("Its message", JSON.stringify({ token, ticker: symbol, weight: 0.25, reason: targets.reason })),
    isOfThisMachine(route) && remark("These addresses work only on this machine. A webhook from TradingView needs a public one."));
});
