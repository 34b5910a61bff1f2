// The fields in which a user types a document's tags and readers.

import { ask, documentPath, libraryLink } from "./api.js";
import { button, choose, h, reporting, tell } from "./dom.js";

const GROUP_SEPARATOR = /[;；、，]/;
const TAG_SEPARATOR = /[,;，；、]\s*(?=[^\s,;，；、=＝][^,;，；、=＝]*[=＝])/; // only where another KEY= follows

export const listed = (text, separator = /[,，]/) =>
  text
    .split(separator)
    .map((part) => part.trim())
    .filter(Boolean);

export const readersBadge = ({ readers }) =>
  readers && h("span.badge.readers", { title: "Readers" }, readers.join(", ") || "no readers");

export function labelFields({ metadata = {}, readers = null } = {}) {
  const written = Object.entries(metadata).map(([key, value]) => `${key}=${value}`);
  const tags = h("textarea", { value: written.join("\n"), rows: written.length || 1, placeholder: "team=hr" });
  const groups = h("input", { value: readers?.join(", ") ?? "", placeholder: "hr, legal" });
  const [tagsAtFirst, groupsAtFirst] = [tags.value, groups.value];
  // A stored value is never split, whatever characters it has.
  const parts = (texts, stored, separator) => texts.flatMap((text) => (stored.includes(text) ? [text] : listed(text, separator)));

  /** Return only what was edited. A tag that was removed is null, and no readers is an empty list. */
  function changes() {
    const edited = {};
    if (tags.value !== tagsAtFirst) {
      const typed = Object.fromEntries(parts(listed(tags.value, "\n"), written, TAG_SEPARATOR).map(pair));
      const removed = Object.keys(metadata).filter((key) => !Object.hasOwn(typed, key));
      const changed = Object.entries(typed).filter(([key, value]) => metadata[key] !== value);
      edited.metadata = Object.fromEntries([...removed.map((key) => [key, null]), ...changed]);
    }
    if (groups.value !== groupsAtFirst) edited.readers = parts(listed(groups.value, ","), readers ?? [], GROUP_SEPARATOR);
    return edited;
  }
  return { elements: [h("label", "Tags", tags), h("label", "Readers", groups)], changes };
}

/** `groups` are the caller's own. The owner has none, and reads everything. */
export const shutsOut = (readers, groups) => Boolean(groups && readers?.length && !readers.some((each) => groups.includes(each)));

/** Resolve to whether these readers may be given. A caller who would shut themselves out is asked first. */
export async function mayGive(what, readers, groups) {
  if (!shutsOut(readers, groups)) return true;
  const question = `You are not in ${readers.join(" or ")}, so you will no longer see ${what}, and cannot undo this.`;
  return Boolean(await choose(question, ["Go ahead"]));
}

export const givenAway = (name, readers) => `${name} is now for ${readers?.join(", ") || "nobody"}, so you no longer see it.`;

/** The form that changes a document's labels. It does not overwrite a change that someone else made meanwhile. */
export function labelForm(library, info, groups) {
  const [path, fields] = [documentPath(library, info.id), labelFields(info)];
  let known = info;
  const send = async (body) => {
    const now = (await ask(`${path}/versions`)).find((version) => version.status !== "deleted") ?? known;
    const clash = conflict(body, known, now);
    known = now;
    if (clash) throw new Error(`Not saved: ${clash} elsewhere. Save again to replace that.`);
    if (!(await mayGive(info.name, body.readers, groups))) return;
    const { notes, readers } = await ask(path, { method: "PATCH", body });
    if (shutsOut(readers, groups)) {
      tell(`Saved. ${givenAway(info.name, readers)}`);
      return location.replace(libraryLink(library));
    }
    tell(["Saved.", ...notes.filter(isLabelNote).map(worded)].join(" "));
    dispatchEvent(new HashChangeEvent("hashchange"));
  };
  const isOverruled = info.readers_from === "person" && info.source;
  const form = h(
    "form.row.labels",
    { onsubmit: reporting(() => send(fields.changes())) },
    fields.elements,
    h("button", "Save"),
    isOverruled && button("Take readers from its source", () => send({ readers_from_source: true })),
  );
  return h("details", h("summary", "Tags and readers"), form);
}

export const isLabelNote = (note) => /^(readers_\w+|tags_changed|renamed|stays_deleted):/.test(note);

/** `readers_changed: from hr to it` as a sentence. */
export const worded = (note) => `${note[0].toUpperCase()}${note.slice(1).replace("_", " ")}.`;

function conflict({ metadata = {}, ...rest }, known, now) {
  const readersOf = ({ readers }) => (readers ? readers.join(", ") || "nobody" : "everyone");
  if (Object.keys(rest).length && readersOf(known) !== readersOf(now)) return `the readers were set to ${readersOf(now)}`;
  const key = Object.keys(metadata).find((each) => ![known.metadata[each], metadata[each] ?? undefined].includes(now.metadata[each]));
  return key && (key in now.metadata ? `${key} was set to ${now.metadata[key]}` : `${key} was removed`);
}

function pair(line) {
  const [, key, value] = line.match(/^([^=＝]+)[=＝](.*)$/) ?? [];
  if (!key) throw new Error(`"${line}" is no tag. Write KEY=VALUE, one on each line.`);
  return [key.trim(), value.trim()];
}
