// The characters with their records, the model's budget, and the debates with their outcomes. Or else a model's turns.
import { address, get, maybe } from "../api.js";
import { box, card, folded, h, intro, meter, pill, remark, small, soft, table, text } from "../dom.js";
import { count, number, percent, signedPercent, time, tone, words } from "../format.js";
import { link, pager, pinnedOnLeaving, symbolChoice } from "../navigation.js";
import { budgetCard } from "../parts/budget.js";
import { periodNote } from "../parts/period.js";
import { portfolioChoice } from "../parts/portfolios.js";
import { periodOf } from "../parts/standings.js";
import { coin } from "../parts/trades.js";
import { turnsTable } from "../parts/turns.js";

const SIGNALS_IN_A_ROW = 8;

export default async function debates({ query, status }) {
  const { portfolio, symbol, start, end, cursor } = query;
  const [performance, spending, portfolios] = await Promise.all([
    maybe("performance", { portfolio: portfolio ?? "main", points: 2 }), maybe("spending"), maybe("portfolios"),
  ]);
  const [standing] = performance?.standings ?? [];
  const period = start || !["model", "debate"].includes(standing?.strategy) ? { start, end } : periodOf(standing);
  const [page, characters] = await Promise.all([get("debates", { portfolio, symbol, cursor, ...period }), get("characters", { portfolio })]);
  const download = h("a", { href: address("debates/export", { portfolio }), download: "debates.jsonl" }, "debates.jsonl");
  if (standing ? standing.strategy === "model" : page.items[0]?.answer) {
    const name = portfolio ?? "main";
    return [
      intro(["Turns of ", link(`portfolios/${name}`, name)],
        periodNote(query) || "In each turn the model reads the market and its account, and names its positions. A coin that it leaves out stays as it is.",
        portfolios && portfolioChoice(query, portfolios.items)),
      !standing?.ended_at && budgetCard(spending, portfolios?.items ?? [], (speaker) => speaker.portfolio === name),
      card(["Newest first", download], pinnedOnLeaving(page, turnsTable(page.items)), pager(page, query)),
    ];
  }
  const owner = page.items[0]?.portfolio;
  const isWhole = !symbol && !start && !owner && status.counts.debates !== null;
  const about = (items) => items.filter((each) => !symbol || each.symbol === symbol);
  return [
    intro(isWhole ? count(status.counts.debates, "debate") : ["Debates", owner && ` of ${owner}`, symbol && ` on ${symbol}`],
      periodNote(query) || "The characters judge the market alone, hear each other, and vote. Those who prove right gain weight.",
      portfolios && portfolioChoice(query, portfolios.items), symbolChoice(query, status)),
    box("thirds", characters.items.map(characterCard)),
    budgetCard(spending, portfolios?.items ?? []),
    card(["Newest first", download], pinnedOnLeaving(page, table(page.items, [
      ["Time", (each) => [link(`debates/${each.id}`, time(each.time)), small(`called by ${each.trigger}`)]],
      ["Signals, and the move that followed", (each) => each.failure || [signals(about(each.verdicts), each.reviews), each.degraded.length > 0 && small(each.degraded[0])], "prose"],
      ["Outcome", (each) => (each.failure ? pill("failed", "down") : outcome(about(each.verdicts), about(each.reviews)))],
      ["Minds changed", (each) => number(about(each.votes).filter((vote) => vote.changed_mind).length)],
      ["Spoken by", (each) => box("", each.speakers.map((name) => pill(name, each.degraded.length ? "warn" : "soft")))],
    ], { empty: "No debate matches.", stacked: true })), pager(page, query)),
  ];
}

function signals(all, reviews) {
  if (!all.length) return soft("No signal");
  const shown = all.slice(0, SIGNALS_IN_A_ROW).map(({ symbol, action, stance }) => {
    const review = reviews.find((each) => each.symbol === symbol);
    const mark = { true: " ✓", false: " ✗" }[review?.right] ?? "";
    return h("span", {}, pill(`${coin(symbol)} ${words(action)}`, action === "hold" ? "soft" : tone(stance)),
      review && ` ${signedPercent(Math.expm1(review.log_return), 1)}${mark}`);
  });
  return box("facts", shown, all.length > shown.length && `and ${all.length - shown.length} more`);
}

function outcome(verdicts, reviews) {
  const scored = reviews.filter((each) => each.right !== null);
  if (!scored.length) return soft(reviews.length || !verdicts.length ? "nothing to score" : "not judged yet");
  return `${scored.filter((each) => each.right).length} of ${scored.length} right`;
}

const characterCard = (each) => h("section", { class: "card", key: `${each.name} ${each.speaker}` },
  box("heading", h("h2", {}, each.name), pill(each.speaker)),
  remark(`Risk-${each.risk_attitude}. Looks first at ${each.focus}.`),
  text(each.calls ? [meter(each.right / each.calls), `Right on ${number(each.right)} of ${count(each.calls, "call")} (${percent(each.right / each.calls, 0)})`]
    : "No call judged yet", small(`Vote weight ${number(each.weight, 2)}`)),
  each.reflections.length > 0 && folded("Its reflections", each.reflections.map((reflection) => text(reflection))));
