// Shows the page that the address names, and keeps it up to date.
import { Refusal, SignedOut, Silence, address, get } from "./api.js";
import { redrawCharts } from "./charts/plot.js";
import { banner, card, text } from "./dom.js";
import { showNoStatus, showSignedOut, showStatus } from "./header.js";
import { currentAddress, keepScrollPositions, link, signInLink } from "./navigation.js";
import { patchChildren } from "./patch.js";
import { watchTheme } from "./theme.js";
import { followVenue } from "./venue.js";

// A page is the default export of pages/NAME.js: an async function of { id, query, status, signedIn, isGuest }.
// Each part of the address has the page of its list, and that of one item.
const PAGES = {
  "": ["overview"],
  portfolios: ["overview", "portfolio"],
  skill: ["skill"],
  forecasts: ["forecasts", "forecast"],
  market: ["market"],
  decisions: ["decisions", "decision"],
  trades: ["trades"],
  events: ["events"],
  debates: ["debates", "debate"],
  memory: ["memories", "memory"],
  services: ["services"],
  enter: ["enter"],
};
/** A guest has come by a read-only link. */
const NOT_FOR_GUESTS = ["debates", "memory", "services", "enter"];
const TAB_OF = { portfolios: "", events: "", trades: "decisions", forecasts: "skill" };
const BUSIEST_MS = 2000;
const IDLEST_MS = 5000;
/** The bot spends at most about a fifth of its time on a page that is left open. */
const REST_PER_WORK = 4;

const main = document.querySelector("main");
let latestTurn = 0;
let shown = { path: null, at: 0, tookMs: 0 };
let [loading, hasNews] = [false, false];
let viewer = { signedIn: false, isGuest: false };

function loadPage({ name, id }) {
  const file = Object.hasOwn(PAGES, name) && PAGES[name][id ? 1 : 0];
  return file && import(`./pages/${file}.js`).catch(() => { throw new Silence("The bot does not answer."); });
}

function contentOf(page, { name, id, query }, status, viewer) {
  if (!page) return card("There is no such page", text(link("", "Go to the overview")));
  if (viewer.isGuest && NOT_FOR_GUESTS.includes(name)) {
    return card("This page is the owner's", text("Your link shows standings, decisions and fills. If the bot is yours, ", signInLink("sign in"), "."));
  }
  if (status.counts.decisions === 0 && status.phase !== "trading" && name !== "services") {
    return card("Getting ready", text("The bot fetches history, fills its memory and trains before it trades."));
  }
  return page.default({ id, query, status, ...viewer });
}

async function refresh() {
  const [turn, started, wanted] = [++latestTurn, Date.now(), currentAddress()];
  let content, status;
  [loading, hasNews] = [true, false];
  try {
    const [answer, session, page] = await Promise.all([get("status"), get("session"), loadPage(wanted)]);
    status = answer;
    followVenue(status);
    viewer = { signedIn: session.signed_in, isGuest: session.scope === "read" };
    showStatus(status, viewer);
    content = await contentOf(page, wanted, status, viewer);
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof Silence)) console.error(error);
    if (status && !(error instanceof Silence)) content = banner("bad", error.message);
    else if (error instanceof SignedOut) showSignedOut();
    else showNoStatus(error);
  }
  if (turn !== latestTurn) return;
  if (wanted.path !== shown.path) main.replaceChildren();
  if (content) patchChildren(main, content);
  main.classList.toggle("stale", !content);
  markPlace(wanted.name);
  [shown, loading] = [{ path: wanted.path, at: Date.now(), tookMs: content ? Date.now() - started : 0 }, false];
}

function markPlace(name) {
  const place = `#/${TAB_OF[name] ?? name}`;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === place ? "page" : null;
    tab.hidden = viewer.isGuest && NOT_FOR_GUESTS.includes(tab.hash.slice(2));
  }
  document.title = [document.querySelector("nav [aria-current]")?.textContent, "ReMem Trader"].filter(Boolean).join(" · ");
}

/** A changed filter stays where it is on the page, a new page starts at its top, and Back returns. */
async function navigate() {
  const top = history.state?.top ?? (currentAddress().path === shown.path ? null : 0);
  await refresh();
  if (top !== null) scrollTo(0, top);
  else if (currentAddress().query.cursor) main.querySelector("[data-list]")?.scrollIntoView();
}

function refreshIfDue() {
  const restMs = Math.max(hasNews ? BUSIEST_MS : IDLEST_MS, REST_PER_WORK * Math.min(shown.tookMs, IDLEST_MS));
  if (!document.hidden && !loading && Date.now() - shown.at > restMs) refresh();
}

/** Browsers allow a host few connections, so a hidden tab gives its stream up. */
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  const kinds = ["decision", "fill", "event", "verdict"];
  stream = new EventSource(address("stream", { kind: kinds }));
  for (const kind of kinds) stream.addEventListener(kind, () => { hasNews = true; });
}

watchTheme(redrawCharts);
keepScrollPositions();
addEventListener("hashchange", navigate);
addEventListener("botchange", refresh);
document.addEventListener("visibilitychange", listen);
navigate().then(() => { listen(); setInterval(refreshIfDue, 500); });
