// A library's settings form. A field that the user has not touched follows what the library now holds.

import { ask, libraryPath } from "./api.js";
import { choice, h, reporting, tell } from "./dom.js";

const NUMBERS = { chunk_size: "Chunk size", chunk_overlap: "Overlap" };
const SWITCHES = {
  pii_mask: "Mask personal data",
  ocr: "OCR",
  include_hidden: "Read hidden content",
  visual: "Visual search",
};
const PROPERTY = { checkbox: "checked", number: "valueAsNumber", "select-one": "value" };

export function settingsForm({ session }, library, onSave) {
  const path = libraryPath(library.name);
  const strategy = choice("Strategy", [...new Set([...session.strategies, library.chunk_strategy])]);
  const numbers = Object.keys(NUMBERS).map((name) => h("input", { type: "number", name, required: true }));
  const switches = Object.keys(SWITCHES).map((name) => h("input", { type: "checkbox", name }));
  const fields = [Object.assign(strategy, { name: "chunk_strategy" }), ...numbers, ...switches];
  const valueOf = (field) => field[PROPERTY[field.type]];
  const shown = {}; // what the library held when each field was last filled

  function follow(now, evenIfEdited = false) {
    for (const field of fields) {
      if (evenIfEdited || valueOf(field) === shown[field.name])
        field[PROPERTY[field.type]] = shown[field.name] = now[field.name];
    }
  }

  async function save() {
    const [now, edited] = [await ask(path), fields.filter((field) => valueOf(field) !== shown[field.name])];
    const clash = edited.find((field) => ![shown[field.name], valueOf(field)].includes(now[field.name]));
    if (clash) {
      shown[clash.name] = now[clash.name];
      follow(now);
      throw new Error(`Not saved: ${clash.name} was set to ${now[clash.name]} elsewhere. Save again to replace that.`);
    }
    const body = Object.fromEntries(edited.map((field) => [field.name, valueOf(field)]));
    const saved = await ask(path, { method: "PATCH", body });
    follow(saved, true);
    tell(["Saved.", ...saved.notes].join(" "));
    await onSave();
  }

  follow(library, true);
  const labelled = [
    h("label", "Strategy", strategy),
    numbers.map((field) => h("label", NUMBERS[field.name], field)),
    switches.map((box) => h("label", box, SWITCHES[box.name])),
  ];
  const form = h("form.row", { onsubmit: reporting(save) }, labelled, h("button", "Save"));
  return { element: h("details.settings", h("summary", "Settings"), form), follow };
}
