// Why one decision was made, and how it turned out.
import { get } from "../api.js";
import { banner, box, card, h, link, meter, pairs, pill, remark, soft, table } from "../dom.js";
import { change, gain, number, percent, price, signed, time, words } from "../format.js";
import { action, opinionEntry, stateTable, verdictOn } from "../parts.js";

const SHOWN_PRECEDENTS = 8;

export async function decision({ id, query }) {
  const story = await get(`decisions/${id}`);
  return [
    box("facts", action(story.action), soft(`Decision ${story.id} · ${time(story.time)} · ${story.symbol} at ${price(story.price)}`),
      story.checkpoint && soft(`checkpoint ${story.checkpoint}`)),
    h("h1", {}, story.why),
    story.unavailable.length > 0 && banner("", `Not shown, as its service does not answer: ${story.unavailable.join(", ")}.`),
    box("columns",
      box("stack", card("What it saw", stateTable(story.state)), precedents(story, query), debate(story)),
      box("stack", story.forecast && policy(story), story.gate && gate(story.gate), checks(story), fill(story), outcome(story))),
  ];
}

function precedents({ id, memories, recall, boundary }, query) {
  if (!memories.length) return card("Precedents", remark("None were recalled."));
  return card(["Precedents", soft(`as known at ${time(boundary)}`)],
    h("p", {}, `After the nearest moments the price rose ${percent(recall.up_share, 0)} of the time and moved `
      + `${signed(recall.return_z)} deviations on average, on ${number(Math.exp(recall.log_vol_ratio), 2)} times the usual volatility.`),
    table(memories.slice(0, query.all ? undefined : SHOWN_PRECEDENTS), [
      ["Moment", (each) => link(`memory/${each.id}`, time(each.time))],
      ["Symbol", (each) => each.symbols[0]],
      ["Layer", (each) => each.layer],
      ["Then", (each) => change(Math.expm1(each.outcome.log_return))],
      ["Volatility", (each) => `×${number(Math.exp(each.outcome.log_vol_ratio), 2)}`],
    ]),
    !query.all && memories.length > SHOWN_PRECEDENTS && h("p", {}, link(`decisions/${id}?all=1`, `All ${memories.length}`)));
}

function debate({ debate: held, symbol }) {
  if (!held) return card("The debate", remark("No verdict was in force."));
  const last = new Map(held.opinions.filter((each) => each.symbol === symbol && each.action).map((each) => [each.character, each]));
  return card(["The debate", link(`debates/${held.id}`, `Debate ${held.id}`)], verdictOn(held, symbol), [...last.values()].map(opinionEntry));
}

function policy({ forecast, without }) {
  const rows = [["With every input", forecast], ...Object.entries(without).map(([name, each]) => [`Without ${name}`, each])];
  return card("What the policy made of it",
    table([...forecast.probabilities.entries()], [
      ["The actor's exposure level", ([index]) => `${index * 25}%`],
      ["Probability", ([, chance]) => [meter(chance), percent(chance)]],
    ]),
    table(rows, [
      ["What each input changed", ([name]) => name],
      ["Return", ([, each]) => `${signed(each.edge_bps, 1)} bp`],
      ["Volatility", ([, each]) => percent(each.annual_vol)],
      ["Holding", ([, each]) => percent(each.prior)],
    ]));
}

const gate = (sums) => card("The cost gate", pairs([
  ["Holding that the risk forecast calls for", percent(sums.prior)],
  ["Moved by a language model's verdict", `${signed(sums.say * 100, 1)}%`],
  ["Trust in the actor's level", percent(sums.trust, 0)],
  ["Level that has cleared the hurdle", sums.level === null ? "none" : percent(sums.level, 0)],
  ["Expected gain, against the hurdle", `${signed(sums.gain_bps, 1)} bp, against ${number(sums.hurdle_bps, 1)} bp`],
  [h("b", {}, "Target, within the limits"), h("b", {}, `${percent(sums.target)} ± ${percent(sums.band)}`)],
  [h("b", {}, "Position"), h("b", {}, percent(sums.exposure))],
]), remark("Percentages are of this symbol's allotment: an equal share of equity."));

const checks = (story) => card("Risk checks", table(story.checks, [
  ["Check", (check) => words(check.name)],
  ["Detail", (check) => check.detail, "prose"],
  ["", (check) => (check.passed ? pill("passed", "up") : pill("refused", "down"))],
], "No order was wanted, so none was checked."));

function fill({ fill: done, order_status: status }) {
  if (!done) return status && card("The fill", remark(`The order is ${status}.`));
  return card("The fill", pairs([
    ["Time", time(done.time)],
    ["Quantity and price", `${price(done.quantity)} at ${price(done.price)}`],
    [done.priced_by === "quote" ? "Middle of the quote" : "Next bar's open", price(done.reference_price)],
    ["Fee", `${price(done.fee)} ${done.fee_asset}`],
    ["Fee, spread and slippage", number(done.cost, 2)],
    done.side === "SELL" && ["Realised", gain(done.realised)],
  ]));
}

const outcome = ({ outcome: after }) => card("How it turned out", after ? pairs([
  [after.complete ? `Price by ${time(after.time)}` : `So far (judged at ${time(after.due_at)})`, [`${price(after.price)} `, change(after.change)]],
  ["Lowest and highest on the way", [change(after.lowest), " and ", change(after.highest)]],
]) : remark("No later bar has closed yet."));
