// What is typed in a form and not yet saved. The tab keeps it over a reload, another page or a new sign-in.
import { isEdited } from "./patch.js";

const controlsOf = (form) => [...form.elements].filter((each) => each.name);

/** A browser may refuse its storage. The form then works without it. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

function keep(form) {
  const edits = controlsOf(form).filter(isEdited).map((each) => [each.name, each.value]);
  withStorage((storage) => (edits.length ? storage.setItem(form.key, JSON.stringify(edits)) : storage.removeItem(form.key)));
}

/** Fills in the draft that was left under the form's key, and keeps it from now on. True if there was one. */
export function resumeDraft(form) {
  const edits = new Map(withStorage((storage) => JSON.parse(storage.getItem(form.key))));
  for (const control of controlsOf(form).filter((each) => edits.has(each.name))) {
    const value = edits.get(control.name);
    if (control.options && ![...control.options].some((each) => each.value === value)) control.add(Object.assign(new Option(value), { key: value }));
    control.value = value;
  }
  form.oninput = () => keep(form);
  return edits.size > 0;
}

/** Puts back the page's own values in the controls that `which` picks. */
export function dropDraft(form, which = () => true) {
  for (const control of controlsOf(form).filter(which)) control.value = control.givenValue;
  keep(form);
}
