// One version of a document: its status, and its pages beside their chunks.

import { ask, documentLink, documentPath, download, libraryLink, askWithRetry, request, withQuery } from "./api.js";
import { button, choose, fill, h, pause, reporting, tell } from "./dom.js";
import { dated, editionWarnings } from "./editions.js";
import { PREVIEW_COMING, counted, findings, isBusy, modelName, moment, place, status, stillAnswers, unheaded, withCommands } from "./labels.js";
import { searchBar } from "./search.js";
import { body, highlight, picture, sheet, whenPreviewed } from "./sheet.js";
import { isLabelNote, labelForm, readersBadge, worded } from "./tags.js";

const POLL_MS = 1000;
const CHUNKS_AT_ONCE = 100; // as the server gives them

export async function documentScreen(context) {
  const { signal } = context;
  const id = encodeURIComponent(context.subject);
  const { library } = await ask(`/api/v1/documents/${id}`, { signal }).catch((error) => {
    throw error.status === 404 ? new Error("This document does not exist, or you may not read it.") : error;
  });
  const path = documentPath(library, id);
  const [head, pages] = [h("header.about"), h("div.split")];
  context.showShelf(libraryLink(library));

  for (let isFirst = true; !signal.aborted; isFirst = false) {
    const versions = await askWithRetry(`${path}/versions`, { signal });
    const info = versions.find((version) => version.id === Number(id));
    fill(head, about(context, library, info, versions));
    if (isFirst) context.show(info.name, searchBar({ library }, {}, context.session.is_owner), head, pages);
    const hasPages = info.pages > 0 && info.status !== "deleted";
    if (!hasPages)
      fill(pages, h("p.empty", isBusy(info) ? "Its pages appear once it is indexed." : "There are no pages to show."));
    else if (isFirst || !isBusy(info)) await leaf(context, path, info, pages);
    if (!isBusy(info)) return;
    await pause(POLL_MS);
  }
}

function about({ libraries, session }, library, info, versions) {
  const path = documentPath(library, info.id);
  const canWrite = libraries.some((each) => each.name === library && each.can_write);
  const act = (suffix) => async () => {
    const {
      documents: [{ document_id: id, notes }],
    } = await ask(`${path}/${suffix}`, { method: "POST" });
    if (notes.some(isLabelNote)) tell(notes.filter(isLabelNote).map(worded).join(" "));
    if (id === info.id) dispatchEvent(new HashChangeEvent("hashchange"));
    else location.hash = documentLink(id);
  };
  const remove = async () => {
    const answering = versions.find((version) => version.is_current && version !== info);
    const [discard, whole] = [`Discard v${info.version}`, "Delete the document"];
    const kept = `A deleted document can be restored for ${counted(session.keep_deleted_days, "day")}.`;
    const chosen = await (answering
      ? choose(`${stillAnswers(answering.version, answering.readers, ` of ${info.name}`)} ${kept}`, [discard, whole])
      : choose(`Take ${info.name} out of search? ${kept}`, [whole]));
    if (chosen === discard) {
      const { notes } = await ask(`${path}/discard`, { method: "POST" });
      if (notes.length) tell(notes.map(worded).join(" "));
      location.hash = documentLink(answering.id);
    } else if (chosen === whole) {
      await ask(path, { method: "DELETE" });
      dispatchEvent(new HashChangeEvent("hashchange"));
    }
  };
  const isDeleted = info.status === "deleted";
  const isNewest = info === versions.find((version) => version.status !== "deleted");
  const actions = [
    button("Download", () => download(`${path}/original`, info.name)),
    canWrite && isNewest && !isDeleted && info.error && button("Retry", act("retry")),
    canWrite && (isDeleted || !(isNewest || info.is_current)) && button("Restore this version", act("restore")),
    canWrite && !isDeleted && (isNewest || info.is_current) && button("Delete", remove),
  ];
  const facts = h(
    "p.facts",
    status(info),
    h("span", `v${info.version}`),
    info.pages > 0 && info.page_kind !== "document" && h("span", counted(info.pages, info.page_kind)),
    info.chunk_strategy && h("span", `${counted(info.chunks, "chunk")}, ${info.chunk_strategy}`),
    modelName(info.embedding_model),
    info.date && h("span", dated(info)),
    editionWarnings(info),
    Object.entries(info.metadata).map(([key, value]) => h("span", `${key}=${value}`)),
    readersBadge(info),
  );
  const title = h("h1", h("a", { href: libraryLink(library) }, library), " / ", info.name);
  return [
    h("div.title", h("div", title, facts), h("div.row", actions)),
    h("div.more", findingList(info), versionList(info, versions), canWrite && isNewest && labelForm(library, info, session.groups[library])),
  ];
}

function findingList(info) {
  const found = findings(info).map(([severity, text]) => h(`li.${severity}`, withCommands(text)));
  return (
    found.length > 0 &&
    h("details", { open: Boolean(info.error || info.unread_pages.length) }, h("summary", counted(found.length, "finding")), h("ul", found))
  );
}

function versionList(info, versions) {
  const entry = (version) =>
    h(
      "li.row",
      version === info
        ? h("strong", `v${version.version}`)
        : h("a", { href: documentLink(version.id) }, `v${version.version}`),
      status(version),
      moment(version.updated_at),
      readersBadge(version),
      version.is_current && h("strong", version.readers?.length === 0 ? "answers nobody" : "answers searches"),
    );
  return h("details", h("summary", counted(versions.length, "version")), h("ul", versions.map(entry)));
}

/** Show the page that the address names, and let the user turn to others. */
async function leaf({ signal }, path, info, root) {
  let turns = 0;
  const remember = (spot) => history.replaceState(null, "", documentLink(info.id, spot));

  async function turn({ page, chunk, offset }) {
    const own = ++turns;
    const ofPage = () => ask(withQuery(`${path}/pages/${page ?? 1}`, { offset, preview: true }), { signal });
    // A citation may outlive its chunk, in a later version or under another strategy.
    const view = await (chunk
      ? ask(withQuery(`${path}/chunks/${chunk}`, { page }), { signal }).catch(ofPage)
      : ofPage());
    const pick = (picked) => (highlight(root, picked), remember({ page: view.page, chunk: picked }));
    const shown = await (info.is_current || view.has_image ? sheet(path, view, { onPick: pick }) : text(path, view));
    if (own !== turns || signal.aborted) return;
    const go = (spot) => reporting(() => turn(spot))();
    const chunks = h("div.pane.chunks", chunkList(view, info, pick, go));
    highlight(fill(root, h("div.reader", toolbar(view, go), h("div.pane.desk", shown)), chunks), chunk);
    remember({ page: view.page, chunk, offset });
    whenPreviewed(path, view, chunks, () => turn({ chunk: root.querySelector(".card.cited")?.dataset.chunk }));
    document.onkeydown = ({ key, target, altKey, metaKey }) => {
      const next = view.page + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? NaN);
      const isOurs = root.isConnected && !altKey && !metaKey && !target.matches("input, select");
      if (isOurs && next >= 1 && next <= view.pages) go({ page: next });
    };
    if (view.has_image && view.page < view.pages) picture(path, view.page + 1);
  }
  await turn(Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]))).catch((error) => {
    const first = h("a", { href: documentLink(info.id) }, "Go to its first page");
    if (error.name !== "AbortError") fill(root, h("p.empty", h("span.error", `${error.message}. `), first));
  });
}

/** Only the version that answers searches has chunks, so another one is shown as Markdown. */
async function text(path, { printed_page: page }) {
  const markdown = await (await request(withQuery(`${path}/markdown`, { page_from: page, page_to: page }))).text();
  return h("article.sheet.text", h("p", markdown.replace(/^<!--.*?-->\s*/, "")));
}

function toolbar(view, go) {
  const step = (label, ariaLabel, page) =>
    Object.assign(
      button(label, () => go({ page })),
      { ariaLabel, disabled: page < 1 || page > view.pages },
    );
  const number = h("input", { type: "number", min: 1, max: view.pages, value: view.page, ariaLabel: "Page" });
  number.onchange = () => number.value && number.reportValidity() && go({ page: number.value });
  const kind = view.is_preview || view.page_kind === "document" ? "page" : view.page_kind;
  const remark = view.is_preview
    ? "LibreOffice's preview"
    : view.printed_page !== view.page && `printed page ${view.printed_page}`;
  const turning = [
    step("‹", "Previous page", view.page - 1),
    kind,
    number,
    `of ${view.pages}`,
    step("›", "Next page", view.page + 1),
  ];
  return h("header.toolbar", h("div.row", turning), h("small", view.awaits_preview ? PREVIEW_COMING : remark || (!view.has_image && "extracted text")));
}

function chunkList(view, info, pick, go) {
  if (!view.total) {
    const reason = info.scan_pages.includes(view.page)
      ? "This page is a scan, with no text."
      : "No chunk lies on this page.";
    return h("p.empty", info.is_current ? reason : "Only the version that answers searches has chunks.");
  }
  const card = (chunk) => {
    const onclick = () => pick(chunk.chunk_id);
    const kind = [chunk.chunk_type, chunk.ocr && "OCR", counted([...chunk.content].length, "character")].filter(
      Boolean,
    );
    const content = view.has_image ? body(chunk) : h("p.excerpt", unheaded(chunk));
    const properties = { tabIndex: 0, onclick, onkeydown: (event) => event.key === "Enter" && onclick() };
    const element = h(
      "article.card",
      properties,
      h("header", h("small", place(chunk)), h("small", kind.join(" · "))),
      content,
    );
    element.dataset.chunk = chunk.chunk_id;
    return element;
  };
  const [page, end] = [view.page, view.offset + view.chunks.length];
  return [
    view.offset > 0 && button("Earlier chunks", () => go({ page, offset: Math.max(view.offset - CHUNKS_AT_ONCE, 0) })),
    view.chunks.map(card),
    end < view.total && button(`Later chunks (${view.total - end} more)`, () => go({ page, offset: end })),
  ];
}
