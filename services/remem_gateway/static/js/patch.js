// Brings a part of the page up to date in place. What has not changed is left alone, so a selection, an open
// menu, a half-typed note, an unfolded section and a chart's zoom all outlast a refresh.
import { nodesOf } from "./dom.js";

const HANDLERS = ["onclick", "onchange", "onsubmit"];
const SET_BY_THE_USER = ["open", "disabled"];

const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;

export function patchChildren(parent, children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = nodesOf(children).map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    return old ? patch(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

function patch(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.takeOver) {
    old.takeOver(fresh);
  } else {
    patchAttributes(old, fresh);
    patchChildren(old, [...fresh.childNodes]);
    for (const name of HANDLERS) old[name] = fresh[name];
    if (old.givenValue !== fresh.givenValue) old.value = old.givenValue = fresh.givenValue;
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
