// The characters, their debates, and one debate's transcript.
import { address, get } from "../api.js";
import { banner, box, card, choice, h, link, pager, pill, remark, soft, table } from "../dom.js";
import { count, number, percent, time, tone, words } from "../format.js";
import { memoryEntry, opinionEntry, verdictOn } from "../parts.js";

export async function debates({ query, status }) {
  const [page, characters] = await Promise.all([get("debates", { symbol: query.symbol, cursor: query.cursor }), get("characters")]);
  const verdicts = (each) => box("facts", each.verdicts.slice(0, 12).map((verdict) =>
    pill(`${verdict.symbol} ${words(verdict.action)}`, verdict.action === "hold" ? "soft" : tone(verdict.stance))));
  return [
    box("heading", h("h1", {}, count(status.counts.debates, "debate")), choice("symbol", "Symbol", query.symbol, [["", "All symbols"], ...status.symbols])),
    box("thirds", characters.items.map(character)),
    card(["Latest first", h("a", { href: address("debates/export"), download: "debates.jsonl" }, "debates.jsonl")], table(page.items, [
      ["Time", (each) => link(`debates/${each.id}`, time(each.time))],
      ["Verdicts", verdicts, "prose"],
      ["Called by", (each) => each.trigger],
      ["Spoken by", (each) => each.speakers.map((name) => pill(name, each.degraded.length ? "warn" : "soft"))],
    ]), pager(page, query)),
  ];
}

const character = (each) => card([each.name, pill(each.speaker)],
  remark(`Risk-${each.risk_attitude}. Looks first at ${each.focus}.`),
  h("p", {}, each.calls ? `Right on ${each.right} of ${count(each.calls, "call")} (${percent(each.right / each.calls, 0)}). ` : "No call judged yet. ",
    h("b", {}, `Vote weight ${number(each.weight, 2)}`)));

export async function debate({ id }) {
  const held = await get(`debates/${id}`);
  const { calls, input_tokens: read, output_tokens: written, cost_usd: cost } = held.usage;
  return [
    h("h1", {}, `Debate ${held.id}, ${time(held.time)}`),
    box("facts", held.speakers.map((name) => pill(name)), soft(`Called by ${held.trigger}.`),
      calls > 0 && soft(`${count(calls, "call")}, ${number(read + written)} tokens, $${number(cost, 4)}.`)),
    held.degraded.map((text) => banner("", text)),
    held.compacted && banner("note", "This debate is old, so only its verdicts are kept."),
    held.symbols.map((symbol) => card(symbol, verdictOn(held, symbol), box("columns", [1, 2].map((round) => {
      const opinions = held.opinions.filter((each) => each.symbol === symbol && each.round === round);
      return opinions.length > 0 && box("", remark(round === 1 ? "Each alone" : "After hearing the others"), opinions.map(opinionEntry));
    })))),
    held.memories.length > 0 && card("Memories cited", held.memories.map(memoryEntry)),
  ];
}
