// One memory in a list.
import { LAYER_COLOURS } from "../charts/layers.js";
import { box, h, pill, soft } from "../dom.js";
import { capital, change, number, percent, time } from "../format.js";
import { link } from "../navigation.js";

const SCORE_COLOURS = { relevancy: "accent", recency: "teal", importance: "violet" };
const EPISODE_NAMES = { slow: "daily episode", relative: "relative episode" };
const LONG_TEXT = 900;

export const memoryName = (memory) =>
  (memory.part_of ? `A passage of note ${memory.part_of}` : `${capital(EPISODE_NAMES[memory.timescale] ?? memory.kind)} ${memory.id}`);

export const keptUntil = (note) => `kept until ${note.kept_until ? time(note.kept_until) : "you remove it"}`;

/** What followed an episode of any timescale. A note has none. */
export const outcomeOf = (memory) => memory.outcome ?? memory.relative_outcome;

/** `rank` is centred on zero. */
export const standingInPanel = ({ rank }) => `Ahead of ${percent(rank + 0.5, 0)} of the panel`;

/** One bar, in which each part is as long as what it adds to the total. */
function scoreParts(score, weights) {
  const most = Object.values(weights).reduce((sum, weight) => sum + weight);
  const parts = Object.entries(SCORE_COLOURS).map(([name, tone]) => ({ name, tone, adds: score[name] * weights[name] }));
  return box("facts soft",
    h("span", { class: "meter parts" }, parts.map(({ tone, adds }) => h("i", { class: tone, style: { width: `${(100 * adds) / most}%` } }))),
    h("span", {}, `Score ${number(score.total, 2)} = `,
      parts.map(({ name, tone }, index) => [index > 0 && " + ", h("span", { class: tone }, name), ` ${number(score[name], 2)} × ${weights[name]}`])));
}

/** `weights` are those of the search that scored it. */
export function memoryEntry(memory, { weights, more } = {}) {
  const about = memory.symbols.join(" ") || "whole market";
  const isUsers = memory.kind === "note";
  const reader = isUsers && memory.character ? `only for ${memory.character}` : memory.character;
  return h("article", { class: "entry", key: memory.id },
    box("facts",
      link(`memory/${memory.part_of ?? memory.id}`, memoryName(memory)),
      pill(memory.layer, LAYER_COLOURS[memory.layer]),
      !memory.live && pill("no longer recalled", "warn"),
      soft([time(memory.time), about, reader, memory.source, isUsers && memory.live && keptUntil(memory)].filter(Boolean).join(" · ")),
      outcomeOf(memory) && change(Math.expm1(outcomeOf(memory).log_return))),
    h("p", memory.text.length > LONG_TEXT ? { class: "long", tabindex: 0 } : {}, memory.text),
    memory.score && weights && scoreParts(memory.score, weights),
    more);
}
