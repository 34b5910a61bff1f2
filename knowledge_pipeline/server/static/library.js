// A library: its settings, the drop zone, and its documents as they change.

import { ask, documentLink, libraryLink, libraryPath, request, withQuery } from "./api.js";
import { deletedList } from "./deleted.js";
import { button, fill, h, pause, reporting, tell } from "./dom.js";
import { editionList } from "./editions.js";
import { counted, findings, isBusy, modelName, moment, progress, status, stillAnswers, unreadWarning, withCommands } from "./labels.js";
import { searchBar } from "./search.js";
import { settingsForm } from "./settings.js";
import { readersBadge } from "./tags.js";
import { dropZone } from "./uploads.js";
import { forThisPage } from "./wording.js";

const ROWS = 50;
const FAILURES_NAMED = 3;
const BUSY_POLL_MS = 1000;
const IDLE_POLL_MS = 8000; // the inbox and other users add documents too
const COLUMNS = ["Document", "Status", "Version", "Pages", "Chunks", "Findings", "Model", "Updated"];
const ALARMS = {
  held: "The last change of settings scored worse, so the index from before it still answers.",
  worse: "The last change of settings has made search worse.",
};

export async function libraryScreen(context) {
  const { subject: name, signal } = context;
  const [summary, listing] = [h("p.facts"), h("div")];
  const filter = h("input", { type: "search", placeholder: "Filter by name", ariaLabel: "Filter by name" });
  const deleted = deletedList(name, signal, refresh);
  const editions = editionList(name, signal);
  let [offset, shown, busy, asked] = [0, null, false, 0];
  let settings;
  let backfilling = false;

  async function backfill() {
    await ask(`${libraryPath(name)}/backfill`, { method: "POST" });
    backfilling = true;
    shown = null;
    await refresh();
  }

  async function refresh() {
    const turn = ++asked;
    const path = withQuery(`${libraryPath(name)}/documents`, { offset, limit: ROWS, name: filter.value });
    const [library, reply] = await Promise.all([ask(libraryPath(name), { signal }), request(path, { signal })]);
    const [rows, total] = [await reply.json(), Number(reply.headers.get("X-Total-Count"))];
    const state = JSON.stringify([library, rows, total, filter.value]);
    if (turn === asked && state !== shown) {
      [shown, busy] = [state, library.queued > 0 || rows.some(isBusy)];
      if (backfilling && !library.queued) {
        const left = library.stale_strategy_docs;
        tell(left ? `The backfill has ended, and failed for ${counted(left, "document")}.` : "The backfill has ended.");
      }
      backfilling = library.queued > 0 && (backfilling || isAllQueued(library));
      fill(summary, facts(context, library, backfilling, backfill));
      settings?.follow(library);
      fill(
        listing,
        table(rows, filter.value),
        pager(offset, total, (next) => ((offset = next), refresh())),
      );
      countOnShelf(context, library);
      if (!library.queued) await editions.refresh();
      if (library.can_write) await deleted.refresh(filter.value);
    }
    return library;
  }

  filter.oninput = reporting(() => ((offset = 0), refresh()));
  context.showShelf(libraryLink(name));
  const library = await refresh();
  settings = settingsForm(context, library, refresh);
  const body = h(
    "div.scroll",
    h("header.title", h("div", h("h1", name), summary), filter),
    library.can_write && [settings.element, dropZone(context, name, reporting(refresh))],
    listing,
    editions.element,
    deleted.element,
  );
  context.show(name, searchBar({ library: name }, {}, context.session.is_owner), body);
  for (let waited = 0; !signal.aborted; await pause(BUSY_POLL_MS)) {
    waited += BUSY_POLL_MS;
    if (document.hidden || !(busy || waited > IDLE_POLL_MS)) continue;
    waited = 0;
    await reporting(refresh)();
  }
}

/** Infer a running backfill from the counts, so it survives a reload. Uploads seldom queue as many as are stale. */
const isAllQueued = ({ stale_strategy_docs: stale, queued, failed_refreshes: failed }) =>
  stale > failed.length && queued >= stale - failed.length;

function countOnShelf(context, library) {
  const listed = context.libraries.find(({ name }) => name === library.name);
  if (!listed || listed.documents === library.documents) return; // drawing it again would empty a name that is being typed
  listed.documents = library.documents;
  context.showShelf(libraryLink(library.name));
}

function facts({ session }, library, backfilling, backfill) {
  const [stale, done] = [library.stale_strategy_docs, Math.max(library.documents - library.queued, 0)];
  const fallsBack = library.chunk_strategy === "contextual" && !session.llm_model;
  const failed = library.failed_refreshes;
  const named = failed.slice(0, FAILURES_NAMED).join(", ") + (failed.length > FAILURES_NAMED ? " and others" : "");
  return [
    h("span", counted(library.documents, "document")),
    h("span", counted(library.chunks, "chunk")),
    h("span", `${library.chunk_strategy}, ${library.chunk_size} characters`),
    modelName(library.index_model ?? library.embedding_profile.model),
    stale > 0 && h("span.warning", `${stale} made under earlier settings`),
    failed.length > 0 && h("span.warning", { title: failed.join("\n") }, `refresh failed for ${named}`),
    library.can_write && alarm(library),
    fallsBack && h("span.warning", "no LLM is set, so contextual falls back to recursive"),
    backfilling
      ? progress(`backfill: ${done} of ${library.documents}`, done, library.documents)
      : stale > 0 && library.can_write && button("Backfill", backfill),
  ];
}

function alarm({ name, last_change: state }) {
  const quoted = /^[\w.@%+=:,-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
  const remedy = `\`kp rollback -l ${quoted}\` drops it, and \`kp backfill -l ${quoted} --accept\` accepts it.`;
  return ALARMS[state] && h("span.warning", { role: "alert" }, withCommands(`${ALARMS[state]} ${remedy}`));
}

function table(rows, filtered) {
  if (!rows.length) return h("p.empty", filtered ? "No document has such a name." : "No documents yet.");
  const head = h(
    "thead",
    h(
      "tr",
      COLUMNS.map((column) => h("th", column)),
    ),
  );
  return h("table.documents", head, h("tbody", rows.map(row)));
}

function row(info) {
  const found = findings(info).map(([, text]) => text);
  const number = (value) => h("td", value ? value.toLocaleString("en") : "");
  const name = info.id ? h("a", { href: documentLink(info.id) }, info.name) : info.name;
  const error = info.error && h("p.error", withCommands(info.error.message));
  const earlier = info.searchable_version && info.searchable_version !== info.version;
  const answers = earlier && h("p.warning", stillAnswers(info.searchable_version, info.searchable_readers));
  return h(
    "tr",
    h("td", name, readersBadge(info), error, answers, unreadWarning(info)),
    h("td", status(info)),
    h("td", info.version && `v${info.version}`),
    number(info.page_kind !== "document" && info.pages),
    number(info.chunks),
    h("td", found.length > 0 && h("span.badge.partial", { title: forThisPage(found.join("\n")) }, String(found.length))),
    h("td.quiet", modelName(info.embedding_model)),
    h("td.quiet", moment(info.updated_at)),
  );
}

function pager(offset, total, go) {
  if (total <= ROWS && !offset) return null;
  return h(
    "p.row.pager",
    Object.assign(
      button("Previous", () => go(offset - ROWS)),
      { disabled: !offset },
    ),
    `${offset + 1}–${Math.min(offset + ROWS, total)} of ${total}`,
    Object.assign(
      button("Next", () => go(offset + ROWS)),
      { disabled: offset + ROWS >= total },
    ),
  );
}
