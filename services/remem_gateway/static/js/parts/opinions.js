// What the characters said, and how it turned out.
import { banner, box, folded, h, pill, remark, soft, text } from "../dom.js";
import { capital, change, number, percent, words } from "../format.js";
import { citation, exchangesOf, linkedPrompt, linkedReply } from "./citations.js";
import { action } from "./trades.js";

const RULES = "rules";

export const judged = (right) => right !== null && (right ? pill("proved right", "up") : pill("proved wrong", "down"));

/** The last request that led to this opinion, if the debate came with its prompts. */
const exchangeOf = (debate, { character, round, speaker }) =>
  (speaker === RULES ? undefined : exchangesOf(debate).findLast((each) => each.character === character && each.round === round));

/** The opinion that was counted comes with its `vote`. */
export function opinionEntry(opinion, vote, debate = {}) {
  const exchange = exchangeOf(debate, opinion);
  return h("article", { class: "entry", key: `${opinion.character} ${opinion.speaker}` },
    box("facts",
      h("b", {}, opinion.character),
      action(opinion.action),
      opinion.speaker === RULES && debate.exchanges?.length > 0 && pill("the rules stood in"),
      vote?.changed_mind && pill(`changed its mind from ${words(vote.first_action)}`, "violet"),
      vote && judged(vote.right),
      opinion.action && soft(`${percent(opinion.confidence, 0)} sure · vote weight ${number(opinion.weight, 2)}`)),
    !opinion.action && exchange && remark(whyItAbstained(opinion, exchange)),
    opinion.rationale && text(linkedReply(opinion.rationale, exchange)),
    opinion.feedback && remark("To the others: ", linkedReply(opinion.feedback, exchange)),
    opinion.cited.length > 0 && box("facts", soft("Cites"), opinion.cited.map((id) => citation(id, exchange, debate.forgotten))));
}

function whyItAbstained({ symbol }, { fault, reply, names }) {
  if (fault) return reply ? `Its reply could not be used: ${fault}.` : `${capital(fault)}.`;
  return Object.hasOwn(names, symbol) ? "Its reply had no usable opinion on this symbol." : "This symbol did not fit in its prompt.";
}

/** Each character's last word on a symbol. An abstention leaves its earlier opinion standing. */
export function countedOpinions(debate, symbol) {
  const spoken = debate.opinions.filter((each) => each.symbol === symbol && each.action);
  return [...new Map(spoken.map((each) => [each.character, each])).values()];
}

export const voteOf = (debate, { character, symbol }) => debate.votes.find((each) => each.character === character && each.symbol === symbol);

export function verdictOn(debate, symbol) {
  const verdict = debate.verdicts.find((each) => each.symbol === symbol);
  const review = debate.reviews.find((each) => each.symbol === symbol);
  if (!verdict) return remark("No signal, as no character gave a usable opinion.");
  const quoted = debate.opinions.findLast((each) => each.symbol === symbol && each.rationale && verdict.text.endsWith(each.rationale));
  const outcome = review ? [h("span", {}, "The price then moved ", change(Math.expm1(review.log_return))), judged(review.right)]
    : soft(debate.failure || "Not judged yet.");
  return [
    text(action(verdict.action), " ", linkedReply(verdict.text, quoted && exchangeOf(debate, quoted))),
    box("facts", soft(`${percent(verdict.confidence, 0)} sure · spoken by ${debate.speakers.join(", ")}`), outcome),
  ];
}

/** One request to a model and its reply, word for word. */
export function exchangeEntry(exchange) {
  const { character, round, model, system, prompt, reply, names, fault } = exchange;
  const aliases = Object.entries(names).map(([symbol, alias]) => `${alias} is ${symbol}`).join(", ");
  const parts = [["Instructions", system], ["Prompt", prompt && linkedPrompt(prompt, exchange)], ["Reply", reply && linkedReply(reply, exchange)]];
  return folded([character ? `${character}, round ${round}, to ${model} ` : `To ${model} `, fault && pill(reply ? "reply not usable" : "no reply", "warn")],
    remark(`In this prompt ${aliases}.`),
    parts.filter(([, said]) => said).map(([name, said]) => [h("h3", {}, name), h("pre", {}, said)]),
    fault && banner("", fault));
}
