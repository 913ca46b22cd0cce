// Routes the address to a page, and keeps that page and the banners up to date.
import { address, get } from "./api.js";
import { drawCharts } from "./charts.js";
import { banner, box, card, h, meter, pill } from "./dom.js";
import { time } from "./format.js";
import { debate, debates } from "./pages/debates.js";
import { decision } from "./pages/decision.js";
import { decisions } from "./pages/decisions.js";
import { market } from "./pages/market.js";
import { memories, memory } from "./pages/memory.js";
import { overview } from "./pages/overview.js";
import { services } from "./pages/services.js";

// A page is an async function of { id, query, status, signedIn, refresh }. Each pair is a list and one item.
const PAGES = {
  "": [overview],
  market: [market],
  decisions: [decisions, decision],
  debates: [debates, debate],
  memory: [memories, memory],
  services: [services],
};
const BUSIEST_MS = 2000;
const IDLEST_MS = 5000;
const SOURCES = {
  synthetic: "Synthetic market: these prices are made up, and the results say nothing about real ones.",
  replay: "Replay: these are past candles from files, not the live market.",
};
const main = document.querySelector("main");
let [turn, shownAt, touchedAt, changed, waiting] = [0, 0, 0, false, false];

function showStatus(status) {
  const { state, paused, phase, progress } = status;
  const mood = state === "halted" ? ["halted", "down"] : paused ? ["paused", "warn"]
    : state === "reducing" ? ["reducing", "warn"] : [phase, phase === "trading" ? "up" : "c0"];
  document.querySelector("#clock").replaceChildren(status.market_time ? `${time(status.market_time)} ` : "", pill(...mood));
  showBanners([
    SOURCES[status.source] && banner("note", SOURCES[status.source], phase === "finished" && " The data has run out."),
    progress && banner("note", `${progress.label} `, meter(progress.done / (progress.total || 1))),
    status.state_reason && banner("bad", status.state_reason),
    status.degraded.length > 0 && banner("", h("b", {}, "Degraded. "), status.degraded.join(" ")),
  ]);
}

const showBanners = (banners) => document.querySelector("#banners").replaceChildren(...banners.filter(Boolean));

/** A refresh must not take away what the user is typing in, pointing at or selecting. */
const inUse = () => Date.now() - touchedAt < 1500 || !getSelection().isCollapsed
  || document.activeElement.matches("input, select") || main.querySelector("[data-edited]");

async function show(asked = true) {
  const own = ++turn;
  const [path, search] = location.hash.slice(2).split("?");
  const [name, id] = path.split("/");
  const page = Object.hasOwn(PAGES, name) && PAGES[name][/^\d+$/.test(id) ? 1 : 0];
  let content, status;
  [changed, waiting] = [false, true];
  try {
    let session;
    [status, session] = await Promise.all([get("status"), get("session")]);
    showStatus(status);
    const query = Object.fromEntries(new URLSearchParams(search));
    if (!page) content = card("There is no such page");
    else if (!status.counts.decisions && status.phase !== "trading" && page !== services) {
      content = card("Getting ready", h("p", {}, "The bot fetches history, fills its memory and trains before it trades."));
    } else if (asked || !inUse()) content = await page({ id, query, status, signedIn: session.signed_in, refresh: show });
  } catch (error) {
    if (status) content = banner("bad", error.message);
    else showBanners([banner("bad", error.message)]);
  }
  if (own !== turn) return;
  [shownAt, waiting] = [Date.now(), false];
  if (content && (asked || !inUse())) replace(box("stack", content), asked);
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#/${name}` ? "page" : null;
}

/** Keeps the keyboard's place, and how far each table was scrolled. */
function replace(content, asked) {
  const controls = () => [...main.querySelectorAll("a, button")];
  const focus = controls().indexOf(document.activeElement);
  const offsets = [...main.querySelectorAll(".scroll")].map((node) => node.scrollLeft);
  main.replaceChildren(content);
  drawCharts(main);
  if (asked) return;
  controls()[focus]?.focus({ preventScroll: true });
  main.querySelectorAll(".scroll").forEach((node, index) => { node.scrollLeft = offsets[index] ?? 0; });
}

function setTheme(theme) {
  document.documentElement.dataset.theme = localStorage.theme = theme;
}

/** Browsers allow a host few connections, so a hidden tab gives its stream up. */
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(address("stream"));
  for (const kind of ["decision", "fill", "event", "verdict"]) stream.addEventListener(kind, () => { changed = true; });
}

if (localStorage.theme) setTheme(localStorage.theme);
document.querySelector("#theme").addEventListener("click", () => {
  const dark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(dark ? "light" : "dark");
});
for (const kind of ["pointermove", "pointerdown"]) main.addEventListener(kind, () => { touchedAt = Date.now(); });
main.addEventListener("input", ({ target }) => target.toggleAttribute("data-edited", target.matches("input") && target.value !== ""));
addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
document.addEventListener("visibilitychange", listen);
setInterval(() => {
  if (!document.hidden && !waiting && Date.now() - shownAt > (changed ? BUSIEST_MS : IDLEST_MS)) show(false);
}, 500);
show().then(listen);
