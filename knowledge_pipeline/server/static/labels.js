// How statuses, counts and places are worded on every screen.

import { h } from "./dom.js";
import { forThisPage } from "./wording.js";

const STEPS = {
  queued: "queued",
  blob: "reading",
  pages: "parsing",
  scan_pages: "parsing",
  chunks: "chunking",
  quality_report: "checking",
  dense_embeddings: "embedding",
  sparse_embeddings: "counting terms",
  visual_embeddings: "encoding scans",
};

export const PREVIEW_COMING = "extracted text; a preview is on its way";

export const isBusy = (info) => info.status === "pending" || info.status === "processing" || Boolean(info.step);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const moment = (time) => time && new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const modelName = (model) => model && h("span", { title: model }, model.split("/").pop());

export const badge = (status) => h(`span.badge.${status}`, status);

export function progress(text, done, total) {
  return h("span.step", total > 0 && h("progress", { max: total, value: done }), text);
}

export function status(info) {
  const step = info.step ? (STEPS[info.step] ?? "indexing") : "queued";
  const counting = info.total && info.step ? `${step} ${info.done}/${info.total}` : step;
  const text = info.retry_at ? `next try ${moment(info.retry_at)}` : counting;
  const isReplaced = ["ready", "partial"].includes(info.status) && info.is_current === false;
  return h(
    "span.status",
    badge(isReplaced ? "replaced" : info.status),
    isBusy(info) && progress(text, info.done, info.step && info.total),
  );
}

/** Say who still gets the earlier version, while a newer one is pending or has failed. */
export function stillAnswers(version, readers, of = "") {
  if (readers?.length === 0) return `v${version}${of} answers nobody until the newer version is published or discarded.`;
  return `v${version}${of} still answers searches${readers ? ` for ${readers.join(", ")}` : ""}.`;
}

/** All that a user should know of a document, as [severity, text]. */
export function findings(info) {
  const personal = Object.entries(info.quality?.pii ?? {}).filter(([, count]) => count);
  const kinds = personal.map(([kind, count]) => `${count} × ${kind.replace("_", " ")}`).join(", ");
  return [
    ...(info.error ? [["error", info.error.message]] : []),
    ...(info.quality?.findings ?? []).map((finding) => ["warning", finding.message]),
    ...(kinds ? [["note", `personal data: ${kinds}`]] : []),
    ...info.notes.map((note) => ["note", note]),
  ];
}

/** Render a message. A `kp` command that has no button here becomes code that one click selects. */
export const withCommands = (text) =>
  forThisPage(text).split(/`(kp .*?)`(?=$|[;,. ])/).map((part, at) => (at % 2 ? h("code.command", part) : part));

/** The note that names a document's unread pages and the remedy, if it has any. */
export function unreadWarning({ notes }) {
  const note = notes.find((each) => each.startsWith("unread_pages: "))?.slice("unread_pages: ".length);
  return note && h("p.warning", withCommands(note));
}

/** A chunk's text without its leading heading, which the citation beside it already shows. */
export function unheaded({ content, section_title: title }) {
  return title && content.startsWith(`${title}\n`) ? content.slice(title.length).trimStart() : content;
}

/** A Word file has no pages of its own, so those of its preview are cited. */
export function place(chunk) {
  const { page_kind: kind, page_from: first, page_to: last, section_title: section, page_label: label, boxes } = chunk;
  const numbers = first === last ? `${first}` : `${first}–${last}`;
  const printed = label && label !== numbers.replace("–", "-") && (first < 1 ? label : `${label} (${numbers} in the file)`);
  const pages = `${kind}${first === last ? "" : "s"} ${printed || numbers}`;
  const rows = boxes.filter((box) => box.row > 0); // a table's repeated header may stand pages before them
  const [from, to] = [Math.min, Math.max].map((end) => end(...(rows.length ? rows : boxes).map((box) => box.page)));
  const onPreview = boxes.length > 0 && (from === to ? `preview page ${from}` : `preview pages ${from}–${to}`);
  return [kind === "document" ? onPreview : pages, section].filter(Boolean).join(" · ");
}
