// Writing, correcting and removing the user's own notes.
import { actionButton, perform } from "../actions.js";
import { send } from "../api.js";
import { box, folded, h, select } from "../dom.js";

const LASTING = [["short", "Fades in days"], ["middle", "Fades in months"], ["long", "Fades over a year"]];

/** `cast` has the symbols and the characters to choose among. */
function noteForm(note, cast, verb, save, ...moreButtons) {
  const onsubmit = (event) => {
    event.preventDefault();
    const form = event.currentTarget;
    const { text, symbols, character, layer } = Object.fromEntries(new FormData(form));
    const body = { text, layer, symbols: symbols.split(" ").filter(Boolean), character: character || null };
    perform(form.querySelector(".primary"), () => save(body, form));
  };
  const options = (own, known) => [...new Set([own, ...known].filter(Boolean))];
  const about = note.symbols.join(" ");
  return h("form", { onsubmit },
    h("textarea", { name: "text", rows: 2, required: true, "aria-label": "Note", placeholder: "What should the characters know?", value: note.text }),
    box("filters",
      select("About", about, [["", "The whole market"], ...options(about, cast.symbols)], { name: "symbols" }),
      select("For", note.character, [["", "Every character"], ...options(note.character, cast.characters)], { name: "character" }),
      select("Lasting", note.layer, LASTING, { name: "layer" }),
      h("button", { class: "primary" }, verb),
      moreButtons));
}

export const newNoteForm = (cast) => noteForm({ text: "", symbols: [], layer: "middle" }, cast, "Add note", async (body, form) => {
  const { items } = await send("POST", "memories", { body });
  form.elements.text.value = "";
  return `Added note ${items.map((each) => each.id).join(", ")}.`;
});

/** A user's note can be corrected, and any memory in words can be removed. */
export function noteControls(memory, cast) {
  if (!memory.live || memory.kind === "episode") return null;
  const path = `memories/${memory.id}`;
  const remove = actionButton("Remove", async () => {
    await send("DELETE", path);
    return `Removed ${memory.kind} ${memory.id}.`;
  }, `Remove this ${memory.kind}? The characters will no longer recall it.`);
  if (memory.kind !== "note") return folded("Remove…", h("p", {}, remove));
  return folded("Correct or remove", noteForm(memory, cast, "Save", async (body, form) => {
    await send("PATCH", path, { body });
    form.closest("details").open = false;
    return `Corrected note ${memory.id}.`;
  }, remove));
}

export const castOf = (status, characters) =>
  ({ symbols: status.symbols, characters: [...new Set(characters?.items.map((each) => each.name))] });
