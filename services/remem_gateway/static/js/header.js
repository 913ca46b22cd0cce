// What stands above every page: the market's clock, the bot's state, the sign-in and the banners.
import { banner, h, meter, pill } from "./dom.js";
import { count, time } from "./format.js";
import { signInLink } from "./navigation.js";
import { patchChildren } from "./patch.js";
import { onFutures } from "./venue.js";

const SOURCES = {
  synthetic: ["Made-up prices", "This market is synthetic, so the results say nothing about real ones."],
  replay: ["Replay of past prices", "These are past candles from files, not the live market."],
};
const NEEDED_TO_TRADE = ["feed", "executor"];

const show = (id, ...children) => patchChildren(document.getElementById(id), children);
let answeredAt;

export function showStatus(status, { signedIn, isGuest }) {
  answeredAt = Date.now();
  const expected = status.services.flatMap((each) => each.expected);
  const problems = status.degraded.filter((sentence) => !expected.includes(sentence));
  show("clock", status.market_time && `${time(status.market_time)} `, pill(...badge(status, problems)),
    onFutures && [" ", pill("perpetuals", "violet")], isGuest && [" ", pill("read-only")]);
  show("account", signedIn || isGuest
    ? h("form", { method: "post", action: `/logout${location.hash}` }, h("button", { class: "quiet" }, "Sign out"))
    : signInLink("Sign in"));
  show("banners",
    status.progress && banner("note", `${status.progress.label} `, meter(status.progress.done / (status.progress.total || 1))),
    status.state_reason && banner("bad", status.state_reason),
    problems.length > 0 && foldedBanner("problems", [h("b", {}, "Degraded: "), count(problems.length, "problem")], problems, innerWidth > 640),
    setup(status, [...expected, ...status.notes]));
}

/** The page below is as old as the last answer, and says so. */
export function showNoStatus(error) {
  const age = answeredAt ? ` What you see is from ${time(answeredAt)}, and goes on by itself when the bot is back.` : "";
  show("clock", pill("no answer", "down"));
  show("banners", banner("bad", error.message, age));
}

export function showSignedOut() {
  show("clock", pill("signed out", "warn"));
  show("account", signInLink("Sign in"));
  show("banners", banner("", "You are signed out, so this page is no longer kept up to date. ", signInLink("Sign in again"), "."));
}

function badge({ state, paused, phase, services, undecided, symbols }, problems) {
  if (services.some((each) => NEEDED_TO_TRADE.includes(each.service) && (!each.up || each.phase === "stopped"))) return ["not trading", "down"];
  if (state === "halted") return ["halted", "down"];
  if (undecided.length && undecided.length >= symbols.length) return ["stalled", "down"];
  if (paused) return ["paused", "warn"];
  if (state === "reducing") return [onFutures ? "reducing only" : "selling only", "warn"];
  if (phase !== "trading") return [phase === "finished" ? "replay finished" : phase, "accent"];
  return problems.length ? ["degraded", "warn"] : ["trading", "up"];
}

/** What is so by choice, and no fault: where prices come from, and what the bot does without. */
function setup({ source, phase }, notes) {
  const [name, meaning] = SOURCES[source] ?? [];
  const summary = [name, notes.length && "About this setup"].filter(Boolean).join(" · ");
  const sentences = [meaning, phase === "finished" && "The data has run out.", ...notes].filter(Boolean);
  return summary && foldedBanner("note", summary, sentences, false);
}

const foldedBanner = (kind, summary, sentences, open) => h("details", { class: `banner ${kind}`, key: `${kind} ${open}`, open },
  h("summary", {}, summary), h("ul", {}, sentences.map((sentence) => h("li", {}, sentence))));
