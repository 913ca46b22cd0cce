// Why one decision was made, and how it turned out.
import { get } from "../api.js";
import { checksCard, policyCard, stateCard } from "../decision/details.js";
import { fillCard, outcomeCard } from "../decision/result.js";
import { targetCard, tradeCard } from "../decision/waterfall.js";
import { banner, box, card, folded, h, intro, remark, soft } from "../dom.js";
import { capital, percent, price, time } from "../format.js";
import { link } from "../navigation.js";
import { exchangesOf, linkedReply, withPrompts } from "../parts/citations.js";
import { countedOpinions, opinionEntry, verdictOn, voteOf } from "../parts/opinions.js";
import { pathsOf, precedents } from "../parts/precedents.js";
import { AUTHORS, action, effectOf, orderStatus } from "../parts/trades.js";
import { exitsInWords } from "../parts/turns.js";

export default async function decision({ id, isGuest }) {
  const story = await get(`decisions/${id}`);
  story.debate = await withPrompts(story.debate);
  const { portfolio, symbol } = story;
  return [
    box("facts", action(story.action), orderStatus(story.order_status), soft(`Decision ${story.id} · ${time(story.time)}`),
      link(`portfolios/${portfolio}`, portfolio), link(["market", { symbol, portfolio, at: story.time }], `${symbol} at ${price(story.price)}`)),
    intro(title(story), summary(story)),
    story.unavailable.length > 0 && banner("", `Not shown, as its service does not answer: ${story.unavailable.join(", ")}.`),
    box("columns", box("stack", targetCard(story), reasonCard(story, isGuest), !isGuest && debateCard(story)), box("stack", tradeCard(story), fillCard(story))),
    box("columns", await Promise.all([recalled(story, "slow"), recalled(story, "fast")])),
    outcomeCard(story),
    stateCard(story),
    policyCard(story),
    checksCard(story),
  ];
}

/** A model's or an agent's words have a card of their own. */
function summary({ why, strategy, note }) {
  const quoted = AUTHORS[strategy] ? ` The strategy says: ${note.replace(/\.+$/, "")}.` : "";
  return capital(why.replace(quoted, "").replace(/^(\w+|Bought back|Ordered a \w+ of) \w+: /, ""));
}

function title({ action: side, symbol, fill, order_status: status, limit_price: limit, waterfall: { order, position, position_after: after, decimals } }) {
  const size = (weight) => percent(Math.abs(weight), decimals);
  if (side === "HOLD") return position ? `Kept ${position < 0 ? "a short of " : ""}${size(position)} of equity in ${symbol}` : `Stayed out of ${symbol}`;
  if (status !== "filled" && limit) return `Placed a limit order to ${side.toLowerCase()} ${symbol} at ${price(limit)}`;
  if (status !== "filled") return `Ordered a ${side === "BUY" ? "purchase" : "sale"} of ${symbol}, for ${size(order)} of equity`;
  const did = fill?.effect ? `${capital(effectOf(fill))} in` : side === "BUY" ? "Bought" : "Sold";
  return `${did} ${symbol}, from ${percent(position, decimals)} of equity to ${percent(after, decimals)}`;
}

async function recalled(story, timescale) {
  const isSlow = timescale === "slow";
  const memories = isSlow ? story.slow_memories : story.memories;
  if (!memories.length) return null;
  const paths = await pathsOf(story.symbol, isSlow ? story.slow.day : story.time, timescale, memories);
  const upShare = isSlow && story.slow.recall.up_share;
  return card(isSlow ? "Long-term precedents" : "Short-term precedents",
    precedents(memories, paths, story.symbol),
    remark(`The shaded part is what followed. The decision knew it of the precedents, and not of ${story.symbol}. `,
      isSlow && `The decision drew on many more days than these few, and the price rose after ${percent(upShare, 0)} of them all.`));
}

function reasonCard({ strategy, note, debate, debate_id: turnId, symbol }, isGuest) {
  if (!AUTHORS[strategy] || !(note || turnId)) return null;
  const position = debate?.answer?.positions.find((each) => each.symbol === symbol);
  return card([`${AUTHORS[strategy]}'s reason`, turnId && !isGuest && link(`debates/${turnId}`, `Turn ${turnId}`)],
    note ? h("blockquote", {}, linkedReply(note, debate && exchangesOf(debate).at(-1))) : remark("It gave none."),
    position && remark(`At ${time(debate.time)} it asked for ${position.weight < 0 ? "a short of " : ""}${percent(Math.abs(position.weight))} of equity, with ${exitsInWords(position)}.`));
}

function debateCard({ debate, symbol }) {
  if (!debate || debate.answer) return null;
  const opinions = countedOpinions(debate, symbol);
  return card(["The debate", link(`debates/${debate.id}`, `Debate ${debate.id}`)], verdictOn(debate, symbol),
    opinions.length > 0 && folded("What each character said", opinions.map((each) => opinionEntry(each, voteOf(debate, each), debate))));
}
