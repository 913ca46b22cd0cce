// Brings a part of the page up to date in place. What has not changed is left alone, so a selection, an open
// menu, an unfolded section and a chart's zoom all outlast a refresh. What the user has typed or chosen in a
// form is never overwritten, and the form stays even if the new page has no place for it.
import { nodesOf } from "./dom.js";

const HANDLERS = ["onclick", "onchange", "onsubmit"];
const SET_BY_THE_USER = ["open", "disabled"];

const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;

/** Whether a control of a patched form differs from the value that the page gave it. */
export const isEdited = ({ form, value, givenValue }) => Boolean(form) && !form.takeOver && givenValue !== undefined && value !== givenValue;

function isInUse(node) {
  if (node instanceof HTMLOptionElement) return node.selected && isEdited(node.closest("select"));
  return node instanceof Element && [...node.querySelectorAll("input, textarea, select")].some((each) => isEdited(each) || each.matches("textarea:focus"));
}

export function patchChildren(parent, children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = nodesOf(children).map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    return old ? patch(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) {
    if (!isInUse(node)) node.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    // To move a node would take the focus out of it, so the others move around that one.
    if (node === next || (node.parentNode === parent && node.contains(document.activeElement))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.takeOver) {
    old.takeOver(fresh);
  } else {
    const value = isEdited(old) ? old.value : fresh.givenValue;
    patchAttributes(old, fresh);
    patchChildren(old, [...fresh.childNodes]);
    for (const name of HANDLERS) old[name] = fresh[name];
    if ((old.form || old.givenValue !== fresh.givenValue) && value !== undefined && old.value !== value) old.value = value;
    old.givenValue = fresh.givenValue;
  }
  return old;
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (SET_BY_THE_USER.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}
