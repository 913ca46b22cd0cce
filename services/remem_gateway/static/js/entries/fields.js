// Labelled controls. None has a name, so no browser can put what is typed into an address.
import { h, small } from "../dom.js";

let made = 0;

export function field(label, control, hint, kind = "") {
  control.id = `field-${++made}`;
  control.removeAttribute("aria-label");
  return h("div", { class: `field ${kind}` }, h("label", { for: control.id }, label), control, hint && small(hint));
}

export const textInput = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
export const keyInput = (attributes) => textInput({ type: "password", autocomplete: "new-password", ...attributes });
export const numberInput = (placeholder) => h("input", { type: "number", min: 0, step: "any", placeholder });

export function showField(control, isShown) {
  control.closest(".field").hidden = !isShown;
}
