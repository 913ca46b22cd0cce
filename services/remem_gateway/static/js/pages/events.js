// What has happened to a portfolio, by kind.
import { get } from "../api.js";
import { box, card, intro } from "../dom.js";
import { choice, link, pager } from "../navigation.js";
import { BUT_SUMMARIES, EVENT_KINDS, eventsTable } from "../parts/events.js";
import { portfolioChoice } from "../parts/portfolios.js";

const KINDS = [["", "All but daily summaries"], ["all", "Every kind"], ...Object.entries(EVENT_KINDS).map(([kind, [name]]) => [kind, name])];

export default async function events({ query }) {
  const { portfolio = "main", kind } = query;
  const kinds = kind === "all" ? [] : kind || BUT_SUMMARIES;
  const [page, portfolios] = await Promise.all([get("events", { portfolio, kind: kinds, cursor: query.cursor, limit: 40 }), get("portfolios")]);
  return [
    intro(`Events of ${portfolio}`),
    box("filters", portfolioChoice(query, portfolios.items), choice("kind", "Kind", kind, KINDS)),
    card(["Newest first", link(`portfolios/${portfolio}`, "The portfolio")],
      eventsTable(page.items, kind === "day" && portfolio !== "main" ? "Only main has daily summaries." : "No event matches."),
      pager(page, query)),
  ];
}
