// What the characters said, and how it turned out.
import { banner, box, folded, h, pill, remark, soft, text } from "../dom.js";
import { change, number, percent, words } from "../format.js";
import { link } from "../navigation.js";
import { action } from "./trades.js";

export const judged = (right) => right !== null && (right ? pill("proved right", "up") : pill("proved wrong", "down"));

/** The opinion that was counted comes with its `vote`. */
export const opinionEntry = (opinion, vote) => h("article", { class: "entry", key: opinion.character },
  box("facts",
    h("b", {}, opinion.character),
    action(opinion.action),
    vote?.changed_mind && pill(`changed its mind from ${words(vote.first_action)}`, "violet"),
    vote && judged(vote.right),
    opinion.action && soft(`${percent(opinion.confidence, 0)} sure · vote weight ${number(opinion.weight, 2)}`)),
  opinion.rationale && text(opinion.rationale),
  opinion.feedback && remark(`To the others: ${opinion.feedback}`),
  opinion.cited.length > 0 && box("facts", soft("Cites"), opinion.cited.map((id) => link(`memory/${id}`, `memory ${id}`))));

/** Each character's last word on a symbol. An abstention leaves its earlier opinion standing. */
export function countedOpinions(debate, symbol) {
  const spoken = debate.opinions.filter((each) => each.symbol === symbol && each.action);
  return [...new Map(spoken.map((each) => [each.character, each])).values()];
}

export const voteOf = (debate, { character, symbol }) => debate.votes.find((each) => each.character === character && each.symbol === symbol);

export function verdictOn(debate, symbol) {
  const verdict = debate.verdicts.find((each) => each.symbol === symbol);
  const review = debate.reviews.find((each) => each.symbol === symbol);
  if (!verdict) return remark("No verdict was reached.");
  return [
    text(action(verdict.action), " ", verdict.text),
    box("facts",
      soft(`${percent(verdict.confidence, 0)} sure · spoken by ${debate.speakers.join(", ")}`),
      review ? [h("span", {}, "The price then moved ", change(Math.expm1(review.log_return))), judged(review.right)] : soft("Not judged yet.")),
  ];
}

/** One request to a model and its reply, word for word. */
export function exchangeEntry({ character, round, model, system, prompt, reply, names, fault }) {
  const aliases = Object.entries(names).map(([symbol, alias]) => `${alias} is ${symbol}`).join(", ");
  return folded([character ? `${character}, round ${round}, to ${model} ` : `To ${model} `, fault && pill(reply ? "reply not usable" : "no reply", "warn")],
    remark(`In this prompt ${aliases}.`),
    [["Instructions", system], ["Prompt", prompt], ["Reply", reply]].filter(([, said]) => said).map(([name, said]) => [h("h3", {}, name), h("pre", {}, said)]),
    fault && banner("", fault));
}
