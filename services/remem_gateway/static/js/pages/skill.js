// The forecast trial: who forecasts better than chance, and how sure that is by now.
import { get, maybe } from "../api.js";
import { bandChart } from "../charts/bands.js";
import { banner, box, card, h, remark, soft, text } from "../dom.js";
import { count, duration, time } from "../format.js";
import { choice, link } from "../navigation.js";
import { forecastsTable } from "../parts/forecasts.js";
import { coloured, entrantName, isBounded, simulatedNote, skillTable, trialIntro } from "../parts/skill.js";
import { colour } from "../theme.js";

export default async function skill({ query }) {
  const board = await get("skill");
  const top = [trialIntro(board), simulatedNote(board)];
  if (!board.items.length) return [top, card("What it is", text(method(board)))];
  const [name, other] = chosenPair(board.items.map((each) => each.name), query);
  const [bands, forecasts, lead] = await Promise.all([
    get("skill/bands"), get("forecasts", { limit: Math.min(board.items.length, 20) }), other && maybe("skill/head-to-head", { name, other }),
  ]);
  const entrants = coloured(board.items).map((each) => ({ ...each, band: bands.items.find((band) => band.name === each.name) }));
  const drawn = entrants.filter((each) => each.band?.times.length > 1);
  const since = board.panel.head_start_at ?? board.panel.first_round;
  return [
    top,
    board.panel.trouble && banner("", board.panel.trouble),
    card(["Skill", soft(`${count(board.rounds, "round")} on ${count(board.panel.symbols.length, "coin")}`, since && ` since ${time(since)}`)],
      text(board.whether_it_pays), skillTable(entrants, board), remark(method(board))),
    card("Each score and its interval, round by round", drawn.length ? bandGrid(drawn) : remark("The charts appear after two rounds.")),
    lead && headToHead(lead, entrants, drawn),
    card(["Latest forecasts", link("forecasts", "All forecasts")], forecastsTable(forecasts.items)),
  ];
}

const method = (board) =>
  `Every ${duration(board.round_ms)}, each entrant ranks the coins. Its score is the mean rank correlation with what followed, and chance scores zero. `
  + "Its interval allows for every entrant, and for looking after every round. Chance is easy to beat, so each is also judged against reversal. "
  + "At the break-even fee, holding an entrant's better half of the coins would have earned what holding all of them did.";

function chosenPair(names, query) {
  const name = names.includes(query.name) ? query.name : names[0];
  return [name, [query.other, "reversal", ...names].find((each) => each !== name && names.includes(each))];
}

/** Room for half as much again as the widest interval as it now stands. */
function reachOf(entrants) {
  const ends = entrants.filter((each) => isBounded(each.interval)).flatMap((each) => each.interval.map(Math.abs));
  return ends.length ? Math.min(Math.ceil(30 * Math.max(...ends, 0.01)) / 20, 1) : 1;
}

function bandGrid(drawn) {
  const times = drawn.flatMap((each) => each.band.times).sort();
  const layout = { period: [times[0], times.at(-1)], showlegend: false, dragmode: false, margin: { l: 8, r: 14, t: 6, b: 8 } };
  return [
    remark("A verdict comes when the shaded interval leaves the line at zero. The first rounds rule nothing out."),
    box("bands", drawn.map((each) => h("div", { key: each.name },
      entrantName(each),
      bandChart(`Score of ${each.name}`, [each], reachOf(drawn), 180, layout)))),
  ];
}

function headToHead({ name, other, conclusion }, entrants, drawn) {
  const names = entrants.map((each) => each.name);
  const both = [[name, "accent"], [other, "orange"]].flatMap(([chosen, tone]) =>
    drawn.filter((each) => each.name === chosen).map((each) => ({ ...each, colour: (opacity) => colour(tone, opacity) })));
  const menus = box("filters",
    choice("name", "Entrant", name, names), soft("against"), choice("other", "Other entrant", other, names.filter((each) => each !== name), { name }));
  return card(["Head to head", menus], text(conclusion), both.length > 0 && [
    bandChart("Both scores", both, reachOf(both), 280),
    remark("Each band is of all that entrant's rounds. The lead is judged round by round, so it can be clear while the bands overlap."),
  ]);
}
