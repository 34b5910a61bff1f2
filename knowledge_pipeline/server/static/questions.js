// Saving a search and its right hit as one of the library's questions.

import { ask, libraryPath } from "./api.js";
import { button, tell } from "./dom.js";

const UNPAGED = ["document"]; // such a file is one page, so the hit's own words say where the answer is
const CLUE = 60;

function labels(hit) {
  const pages = [...new Set(hit.boxes.map((box) => box.page))]; // physical, where `page_from` is printed
  if (!UNPAGED.includes(hit.page_kind)) return { pages: pages.length ? pages : [hit.page_from] };
  const longest = hit.content.split("\n").reduce((best, line) => (line.length > best.length ? line : best));
  return { answer: [...longest].slice(0, CLUE).join("").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") };
}

/** Return no button if the caller may not write to the hit's library. */
export function saveButton({ libraries }, query, hit) {
  if (!libraries.find(({ name }) => name === hit.library)?.can_write) return null;
  const save = button("Save as question", async (event) => {
    event.stopPropagation();
    const body = { query, documents: [hit.document_name], ...labels(hit) };
    await ask(`${libraryPath(hit.library)}/questions`, { method: "POST", body });
    Object.assign(save, { textContent: "Saved", disabled: true });
    tell(`Saved. Changes to ${hit.library} are now scored on this question too.`);
  });
  save.onkeydown = (event) => event.stopPropagation();
  return save;
}
