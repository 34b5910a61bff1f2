// The fields in which a user types a document's tags and readers.

import { h } from "./dom.js";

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

  /** Only what was edited. A tag that was removed is null, and no readers is an empty list. */
  function changes() {
    const edited = {};
    if (tags.value !== tagsAtFirst) {
      const typed = Object.fromEntries(listed(tags.value, "\n").map(pair));
      const removed = Object.keys(metadata).filter((key) => !Object.hasOwn(typed, key));
      const changed = Object.entries(typed).filter(([key, value]) => metadata[key] !== value);
      edited.metadata = Object.fromEntries([...removed.map((key) => [key, null]), ...changed]);
    }
    if (groups.value !== groupsAtFirst) edited.readers = listed(groups.value);
    return edited;
  }
  return { elements: [h("label", "Tags", tags), h("label", "Readers", groups)], changes };
}

function pair(line) {
  const [, key, value] = line.match(/^([^=]+)=(.*)$/) ?? [];
  if (!key) throw new Error(`"${line}" is no tag. Write KEY=VALUE, one on each line.`);
  return [key.trim(), value.trim()];
}
