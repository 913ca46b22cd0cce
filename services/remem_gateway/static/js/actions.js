// Changes that the user makes: each is sent once, and its result is told.
import { Silence } from "./api.js";
import { box, h } from "./dom.js";

const TOAST_MS = 8000;
const MS_A_CHARACTER = 80;
const OUTCOME_UNKNOWN = "The bot did not answer, so it is not known whether this was carried out. The page will show that once the bot answers.";
let hiding;

function toast(message, tone = "") {
  const node = document.querySelector("#toast");
  [node.textContent, node.className] = [message, tone];
  clearTimeout(hiding);
  hiding = setTimeout(() => node.replaceChildren(), Math.max(TOAST_MS, MS_A_CHARACTER * message.length));
}

/** `work` makes the change and returns what to tell. The button is dead meanwhile, so a double click is one. */
export async function perform(button, work) {
  button.disabled = true;
  try {
    toast(await work(button));
  } catch (error) {
    toast(error instanceof Silence ? OUTCOME_UNKNOWN : error.message, "bad");
  } finally {
    button.disabled = false;
    dispatchEvent(new Event("botchange"));
  }
}

/** Text to copy. A browser lends its clipboard only on this machine or over https, so the text is selected too. */
export function copyable(label, content) {
  const onclick = ({ currentTarget }) => {
    getSelection().selectAllChildren(currentTarget.closest(".copyable").querySelector("pre"));
    const byHand = () => toast("It is selected. Copy it with your keyboard.");
    if (navigator.clipboard) navigator.clipboard.writeText(content).then(() => toast("Copied."), byHand);
    else byHand();
  };
  return h("div", { class: "copyable", key: label },
    box("heading", h("h3", {}, label), h("button", { type: "button", "aria-label": `Copy: ${label}`, onclick }, "Copy")), h("pre", {}, content));
}

export const actionButton = (label, work, question) => h("button", {
  type: "button",
  key: label,
  onclick: ({ currentTarget, detail: clicks }) => {
    if (clicks < 2 && (!question || confirm(question))) perform(currentTarget, work);
  },
}, label);
