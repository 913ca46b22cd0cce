// Writing, correcting and removing the user's own notes.
import { actionButton, perform } from "../actions.js";
import { send } from "../api.js";
import { box, folded, h, select } from "../dom.js";
import { dropDraft, resumeDraft } from "../drafts.js";
import { count } from "../format.js";
import { keptUntil } from "./memories.js";

const LINE = 100;
const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** `cast` has the symbols, the characters and the times to choose among. */
function noteForm(note, cast, lasting, verb, save, ...moreButtons) {
  const onsubmit = (event) => {
    event.preventDefault();
    const form = event.currentTarget;
    const sent = valuesOf(form);
    const body = { text: sent.text, layer: sent.layer || undefined, symbols: sent.symbols.split(" ").filter(Boolean), character: sent.character || null };
    perform(form.querySelector(".primary"), () => save(body, form, sent));
  };
  const options = (own, known) => [...new Set([own, ...known].filter(Boolean))];
  const about = note.symbols.join(" ");
  const rows = Math.min(note.text.split("\n").length + Math.floor(note.text.length / LINE) + 1, 12);
  return h("form", { key: `note ${note.id ?? "new"} ${note.time ?? ""}`, onsubmit },
    h("textarea", { name: "text", rows, required: true, "aria-label": "Note", placeholder: "What should the characters know?", value: note.text }),
    box("filters",
      select("About", about, [["", "The whole market"], ...options(about, cast.symbols)], { name: "symbols" }),
      select("For", note.character, [["", "Every character"], ...options(note.character, cast.characters)], { name: "character" }),
      cast.days.length > 0 && select("Lasting", ...lasting, { name: "layer" }),
      h("button", { class: "primary" }, verb),
      moreButtons));
}

export function newNoteForm(cast) {
  const lasting = ["middle", cast.days.map(([layer, days]) => [layer, `Keep ${count(days, "day")}`])];
  const form = noteForm({ text: "", symbols: [] }, cast, lasting, "Add note", async (body, shown, sent) => {
    const { items: [note] } = await send("POST", "memories", { body });
    dropDraft(shown, (control) => control.name === "text" && control.value === sent.text);
    return `Added note ${note.id}, ${keptUntil(note)}.`;
  });
  resumeDraft(form);
  return form;
}

function close(form) {
  dropDraft(form);
  form.closest("details").open = false;
}

function correction(note, cast, remove) {
  const lasting = ["", [["", "Same end date"], ...cast.days.map(([layer, days]) => [layer, `${count(days, "day")} from now`])]];
  const cancel = h("button", { type: "button", onclick: ({ target }) => close(target.form) }, "Cancel");
  const form = noteForm(note, cast, lasting, "Save", async (body, shown, sent) => {
    const corrected = await send("PATCH", `memories/${note.id}`, { body });
    const typedOn = JSON.stringify(valuesOf(shown)) !== JSON.stringify(sent);
    if (!typedOn) close(shown);
    return `Corrected note ${note.id}, ${keptUntil(corrected)}.`;
  }, cancel, remove);
  return Object.assign(folded("Correct or remove", form), { open: resumeDraft(form) });
}

/** A user's note can be corrected, and any memory in words can be removed. */
export function noteControls(memory, cast) {
  if (!memory.live || memory.kind === "episode" || memory.part_of) return null;
  const remove = actionButton("Remove", async ({ form }) => {
    await send("DELETE", `memories/${memory.id}`);
    if (form) close(form);
    return `Removed ${memory.kind} ${memory.id}.`;
  }, `Remove this ${memory.kind}? The characters will no longer recall it.`);
  return memory.kind === "note" ? correction(memory, cast, remove) : folded("Remove…", h("p", {}, remove));
}

export const castOf = (status, characters, stats) =>
  ({ symbols: status.symbols, characters: [...new Set(characters?.items.map((each) => each.name))], days: Object.entries(stats.note_days) });
