// Showing the results to others: as a file, or by a link that can only read.
import { actionButton, copyable } from "../actions.js";
import { address, send } from "../api.js";
import { box, card, h, remark } from "../dom.js";
import { link, signInLink } from "../navigation.js";

const THIS_MACHINE = /^(localhost|127\.[\d.]+|\[::1\])$/;

/** The bot keeps only its hash, so it stays here until it is put away. */
let madeLink = null;

export const isOfThisMachine = (url) => THIS_MACHINE.test(new URL(url).hostname);

export function sharingCard(query, { signedIn, isGuest }) {
  const make = async () => {
    madeLink = (await send("POST", "tokens", { body: { label: "made on the overview" } })).link;
    return "The link is ready.";
  };
  const putAway = async () => {
    madeLink = null;
    return "The link works until you revoke it.";
  };
  return card("Show these results",
    box("filters",
      h("a", { class: "button", href: address("standings.html", { since: query.since }), download: "standings.html" }, "Download the standings"),
      signedIn ? (madeLink ? actionButton("I have copied it", putAway) : actionButton("Make a read-only link", make)) : !isGuest && signInLink("Sign in to make a read-only link")),
    signedIn && madeLink && [
      copyable("The read-only link, shown this once", madeLink),
      isOfThisMachine(madeLink) && remark("That address works only on this machine. For others, set gateway.public_url."),
    ],
    !isGuest && remark("The file opens anywhere, without a network. A link shows standings, decisions with their reasons, and fills as they happen, until you ",
      link("enter", "revoke it"), ". Neither shows prompts, notes or settings."),
    signedIn && remark("Once there has been a link, scripts and Prometheus on this machine need a token too, unless gateway.keep_local_reads is set."));
}
