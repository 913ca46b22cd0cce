// A prompt numbers its memories from 1, and a model cites them by those numbers. Here each becomes a link.
import { maybe } from "../api.js";
import { h, soft } from "../dom.js";
import { href, link } from "../navigation.js";

/** "[3]" at the start of a line. Elsewhere it is in quoted words, whose numbers are another prompt's. */
const IN_A_PROMPT = /(^\[\d+\])/m;
/** "[1, 3]", "memory 2" or "memories 1 and 3". */
const IN_A_REPLY = /(\[\s*"?\d+"?(?:\s*,\s*"?\d+"?)*\s*\]|\bmemor(?:y|ies) #?\d+(?:(?:,| and|, and) #?\d+)*)/i;

/** Only a debate's own route has its prompts, and so knows what a number stands for. */
export const withPrompts = async (debate) => debate && (await maybe(`debates/${debate.id}`) ?? debate);

/** A debate's exchanges, each knowing which of its memories are no longer stored. */
export const exchangesOf = ({ exchanges = [], forgotten }) => exchanges.map((each) => ({ ...each, forgotten }));

function numberLink(number, { memory_ids: ids, forgotten = [] }) {
  const id = ids[number - 1];
  if (id != null && !forgotten.includes(id)) return h("a", { class: "citation", href: href(`memory/${id}`), title: `Memory ${id}` }, number);
  const title = id === undefined ? "The prompt has no memory with this number"
    : id === null ? "A note that only this portfolio keeps. The prompt has its words" : `Memory ${id} is no longer stored. The prompt has its words`;
  return h("abbr", { title }, number);
}

/** Splitting at a group leaves what matched at the odd places. */
const atMatches = (said, pattern, change) => said.split(pattern).map((part, index) => (index % 2 ? change(part) : part));

const linked = (pattern) => (said, exchange) => (exchange?.memory_ids.length
  ? atMatches(said, pattern, (citation) => atMatches(citation, /(\d+)/, (number) => numberLink(number, exchange))) : said);

/** Both keep the text word for word. */
export const linkedPrompt = linked(IN_A_PROMPT);
export const linkedReply = linked(IN_A_REPLY);

/** A cited memory, with the number that it had in the prompt. */
export function citation(id, exchange, forgotten = []) {
  const number = (exchange?.memory_ids.indexOf(id) ?? -1) + 1;
  const name = `${number ? `[${number}] ` : ""}memory ${id}`;
  return forgotten.includes(id) ? soft(`${name} (no longer stored)`) : link(`memory/${id}`, name);
}
