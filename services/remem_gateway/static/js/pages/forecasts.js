// The trial's forecasts, newest first.
import { get } from "../api.js";
import { card, intro } from "../dom.js";
import { choice, link, pager, pinnedOnLeaving } from "../navigation.js";
import { forecastsTable } from "../parts/forecasts.js";
import { periodNote } from "../parts/period.js";
import { simulatedNote } from "../parts/skill.js";

export default async function forecasts({ query }) {
  const { entrant, start, end, cursor } = query;
  const [page, board] = await Promise.all([get("forecasts", { entrant, start, end, cursor, limit: 30 }), get("skill")]);
  return [
    intro(["Forecasts", entrant && ` of ${entrant}`],
      periodNote(query) || ["One round's score is mostly luck. ", link("skill", "Skill"), " is the mean of many."],
      choice("entrant", "Entrant", entrant, [["", "All entrants"], ...board.items.map((each) => each.name).sort()])),
    simulatedNote(board),
    card("Newest first", pinnedOnLeaving(page, forecastsTable(page.items)), pager(page, query)),
  ];
}
