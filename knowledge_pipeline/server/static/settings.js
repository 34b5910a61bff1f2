// A library's settings form. A field that the user has not touched follows what the library now holds.

import { ask, libraryPath } from "./api.js";
import { button, choice, fill, h, reporting, tell } from "./dom.js";

const NUMBERS = { chunk_size: "Chunk size", chunk_overlap: "Overlap" };
const SWITCHES = {
  pii_mask: "Mask personal data",
  ocr: "OCR",
  include_hidden: "Read hidden content",
  include_data_files: "Take data files from folders and attachments",
  visual: "Visual search",
};
const PLANNED = {
  documents: "documents go stale",
  pages_to_parse: "pages to parse",
  chunks_to_encode: "chunks to encode",
  tokens_to_encode: "tokens",
  llm_calls: "LLM calls",
  seconds: "seconds",
};
const PROPERTY = { checkbox: "checked", number: "valueAsNumber", "select-one": "value" };

function sizeChange(bytes) {
  const [unit, size] = Object.entries({ GB: 1e9, MB: 1e6 }).find(([, size]) => Math.abs(bytes) >= size) ?? ["kB", 1e3];
  return `${(bytes / size).toLocaleString("en", { maximumSignificantDigits: 2, signDisplay: "exceptZero" })} ${unit}`;
}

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
    fill(planned);
    tell(["Saved.", ...saved.notes].join(" "));
    await onSave();
  }

  async function preview() {
    const edited = fields.filter((field) => valueOf(field) !== shown[field.name]);
    const body = Object.fromEntries(edited.map((field) => [field.name, valueOf(field)]));
    fill(planned, "Counting…");
    const plan = await ask(`${path}/plan`, { method: "POST", body }).finally(() => fill(planned));
    const figures = Object.entries(PLANNED).map(([key, label]) => [label, plan[key]?.toLocaleString("en") ?? "unknown"]);
    figures.push(["change in size", sizeChange(plan.size_change_bytes)]);
    const listed = figures.map(([label, value]) => h("div", h("dt", label), h("dd", value)));
    fill(planned, h("dl.scores", listed), plan.notes.map((note) => h("small", note)));
  }

  const planned = h("div.plan", { role: "status" });
  follow(library, true);
  const labelled = [
    h("label", "Strategy", strategy),
    numbers.map((field) => h("label", NUMBERS[field.name], field)),
    switches.map((box) => h("label", box, SWITCHES[box.name])),
  ];
  const events = { onsubmit: reporting(save), oninput: () => fill(planned) };
  const form = h("form.row", events, labelled, h("button", "Save"), button("Preview", preview));
  return { element: h("details.settings", h("summary", "Settings"), form, planned), follow };
}
