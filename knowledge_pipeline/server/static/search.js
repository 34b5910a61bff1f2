// Searching: the hits with each leg's score, beside the page of the one that is open.

import { dated, editionWarnings } from "./editions.js";
import { ask, documentLink, documentPath, libraryLink, libraryPath, request, withQuery } from "./api.js";
import { choice, fill, h, reporting } from "./dom.js";
import { PREVIEW_COMING, place, unheaded, withCommands } from "./labels.js";
import { marked, matchingCells, termsOf } from "./matching.js";
import { saveButton } from "./questions.js";
import { body, highlight, pageWithWords, sheet, whenPreviewed } from "./sheet.js";
import { listed } from "./tags.js";

const MODES = ["hybrid", "dense", "sparse", "visual"];
const SCORES = {
  relevance: "relevance",
  score: "score",
  vector_score: "dense",
  sparse_score: "BM25",
  visual_score: "visual",
  rerank_score: "rerank",
};
const FILTERS = {
  folder: ["Folder", "policies/2024"],
  where: ["Where", "year>=2023; team in hr,legal"],
  min_relevance: ["Least relevance", "0.5"],
  groups: ["As groups", "hr, legal"],
};
const REMARK = /^(Notes|Comment): /; // the parts of a slide's chunk that its picture does not show
const LEAD = 80; // characters of an excerpt before its first match

export const workspaceLink = (workspace) => withQuery("#/search", { workspace });

export function searchBar(scope, { q = "", mode = MODES[0], ...given } = {}, isOwner = false) {
  const placeholder = `Search ${scope.workspace ?? scope.library}`;
  const query = h("input", { type: "search", value: q, placeholder, ariaLabel: "Search", required: true });
  const modes = choice("Mode", MODES, mode);
  const filters = Object.entries(FILTERS)
    .filter(([name]) => isOwner || name !== "groups")
    .map(([name, [label, placeholder]]) => [label, h("input", { name, value: given[name] ?? "", placeholder })]);
  const go = () => {
    const chosen = Object.fromEntries(filters.map(([, field]) => [field.name, field.value.trim()]));
    const address = withQuery("#/search", { ...scope, q: query.value, mode: modes.value, ...chosen });
    if (location.hash === address) dispatchEvent(new HashChangeEvent("hashchange"));
    location.hash = address;
  };
  modes.onchange = () => q && go();
  const labelled = h("div.row", filters.map(([label, field]) => h("label", label, field)));
  const open = filters.some(([, field]) => field.value);
  return h(
    "form",
    { role: "search", onsubmit: reporting(go) },
    h("div.bar", query, modes, h("button.primary", "Search")),
    h("details.filters", { open }, h("summary", "Filters"), labelled),
  );
}

export async function searchScreen(context) {
  const { library, workspace, q = "", mode: chosen, hit: rank = 0, ...filters } = Object.fromEntries(context.query);
  const mode = chosen ?? context.workspaces.find(({ name }) => name === workspace)?.settings.mode ?? MODES[0];
  const scope = workspace ? { workspace } : { library };
  const [list, page] = [
    h("div.pane.hits", h("p.empty", q ? "Searching…" : "Type a question or some words.")),
    h("div.reader"),
  ];
  context.showShelf(workspace ? workspaceLink(workspace) : libraryLink(library));
  context.show(q || "Search", searchBar(scope, { q, mode, ...filters }, context.session.is_owner), h("div.split.results", list, page));
  if (!q) return;

  const path = workspace ? `/api/v1/workspaces/${encodeURIComponent(workspace)}` : libraryPath(library);
  const { folder = "", where = "", min_relevance, groups } = filters;
  const question = { query: q, mode, folders: listed(folder, ";"), where: listed(where, /[;；]/), min_relevance };
  const options = { method: "POST", body: { ...question, explain: true }, groups, signal: context.signal };
  const reply = await request(`${path}/search`, options).catch(
    (error) => void fill(list, h("p.empty.error", error.message)),
  );
  if (!reply) return;
  const [hits, terms] = [await reply.json(), termsOf(q)];
  const note = decodeURIComponent(reply.headers.get("X-Search-Note") ?? "");
  if (!hits.length) return fill(list, h("p.empty", withCommands(`No hits: ${note}.`)));

  let opened;
  async function open(at) {
    opened = at;
    cards.forEach((card, other) => (card.ariaCurrent = other === at ? "true" : null));
    history.replaceState(null, "", withQuery("#/search", { ...scope, q, mode, ...filters, hit: at || null }));
    const [shown, view] = await citedPage(hits[at], terms, context.signal);
    if (opened !== at) return;
    highlight(fill(page, shown), hits[at].chunk_id);
    whenPreviewed(documentPath(hits[at].library, hits[at].document_id), view, shown[0], () => open(at));
  }
  const cards = hits.map((hit, at) =>
    card(
      hit,
      terms,
      workspace,
      reporting(() => open(at)),
      saveButton(context, q, hit),
    ),
  );
  fill(list, note && h("p.warning", withCommands(`Note: ${note}.`)), cards);
  await reporting(() => open(hits[rank] ? Number(rank) : 0))();
}

function card(hit, terms, namesLibrary, open, action) {
  const scores = Object.entries(SCORES).filter(([key]) => hit[key] != null);
  const parts = Object.entries(hit.explanation).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  return h(
    "article.card.hit",
    { tabIndex: 0, onclick: open, onkeydown: (event) => event.key === "Enter" && open() },
    h("strong", namesLibrary && `${hit.library} / `, hit.document_name),
    h("small", place(hit)),
    editionWarnings(hit),
    hit.date && h("small.date", dated(hit)),
    hit.newer_status && h("small.warning", `v${hit.version} answers; ${newer(hit)}`),
    hit.missing.length > 0 && h("small.warning", `Not in this document: ${hit.missing.join(", ")}`),
    excerpt(hit, terms),
    hit.copies.length > 0 && h("small", `Also in ${hit.copies.map((copy) => copy.document_name).join(", ")}`),
    figures(scores.map(([key, label]) => [label, hit[key]])),
    h("details.explanation", { onclick: stop, onkeydown: stop }, h("summary", "Why this score"), figures(parts)),
    action,
  );
}

const newer = (hit) => (hit.newer_version ? `v${hit.newer_version} is ${hit.newer_status}` : "a newer file was refused");
const stop = (event) => event.stopPropagation();

function figures(pairs) {
  return h(
    "dl.scores",
    pairs.map(([label, value]) => h("div", h("dt", label), h("dd", value.toFixed(3)))),
  );
}

function excerpt(hit, terms) {
  if (hit.table_json) {
    const [row] = [...matchingCells(hit.table_json, terms)].map((cell) => parseInt(cell));
    return body({ ...hit, content: unheaded(hit) }, terms, row); // the whole table, unless one row has the words
  }
  const words = unheaded(hit);
  const first = terms.length ? words.search(new RegExp(terms.join("|"), "iu")) : 0;
  const text = first > 2 * LEAD ? `…${words.slice(first - LEAD)}` : words;
  return h("p.excerpt", marked(text, terms) || "A scanned page");
}

/** The page that holds the matching cell, or the query's words, followed by the chunk's later pages. */
async function citedPage(hit, terms, signal) {
  const path = documentPath(hit.library, hit.document_id);
  const page = pageWithWords(hit, terms);
  const spot = hit.content ? { chunk: hit.chunk_id, page } : { page: hit.boxes[0].page };
  const view = await ask(
    spot.chunk ? withQuery(`${path}/chunks/${spot.chunk}`, { page }) : `${path}/pages/${spot.page}?preview=true`,
    { signal },
  );
  const later = view.has_image
    ? [...new Set(hit.boxes.map((box) => box.page))].filter((other) => other > view.page)
    : [];
  const pages = [view, ...(hit.table_json && page ? [] : later.slice(0, 2)).map((other) => ({ ...view, page: other }))];
  const [onSlide, remarks] = view.has_image && hit.page_kind === "slide" ? apartFromRemarks(hit) : [hit.content, ""];
  const matches = (text) => terms.some((term) => new RegExp(term, "iu").test(text));
  const isOnPage = !remarks || (onSlide && matches(onSlide) && !matches(remarks));
  const sheets = await Promise.all(
    pages.map((each) => sheet(path, each.has_image ? { ...each, chunks: isOnPage ? [hit] : [] } : each, { terms })),
  );
  const notes = remarks && h("article.sheet.text.notes", body({ ...hit, content: remarks }, terms));
  const unlocated =
    view.is_preview &&
    !hit.boxes.length &&
    h("article.sheet.text", h("small", "Not found on the preview:"), body(hit, terms));
  const link = h("a", { href: documentLink(hit.document_id, spot) }, "Open document");
  const title = h("span", h("strong", hit.document_name), ` v${hit.version}`, place(hit) && ` · ${place(hit)}`);
  const shown = [h("header.toolbar", title, view.awaits_preview && h("small", PREVIEW_COMING), link), h("div.pane.desk", notes ? [notes, sheets] : unlocated || sheets)];
  return [shown, view];
}

function apartFromRemarks({ content }) {
  const parts = content.split("\n\n");
  const first = parts.findIndex((part) => REMARK.test(part));
  return first < 0 ? [content, ""] : [parts.slice(0, first).join("\n\n"), parts.slice(first).join("\n\n")];
}
