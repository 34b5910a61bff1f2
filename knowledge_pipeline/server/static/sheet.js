// One page: its picture with the chunks' boxes on it or, where there is no picture, its text.

import { askWithRetry, request } from "./api.js";
import { h, pause, reporting } from "./dom.js";
import { marked, matchingCells } from "./matching.js";

const PICTURES_KEPT = 12;
const PREVIEW_POLL_MS = 2000;
const pictures = new Map();

/** The address of a page's picture. An <img> cannot send the token, so it is fetched here. */
export function picture(path, page) {
  const key = `${path}/pages/${page}/image`;
  const found = pictures.get(key) ?? request(key).then(async (reply) => URL.createObjectURL(await reply.blob()));
  found.catch(() => pictures.delete(key));
  pictures.delete(key);
  pictures.set(key, found);
  if (pictures.size > PICTURES_KEPT) {
    const [[oldest, address]] = pictures;
    pictures.delete(oldest);
    address.then(URL.revokeObjectURL, () => {});
  }
  return found;
}

export async function sheet(path, view, { terms = [], onPick } = {}) {
  const own = (chunk, element) => {
    element.dataset.chunk = chunk.chunk_id;
    element.onclick = () => onPick?.(chunk.chunk_id);
    return element;
  };
  let fault;
  if (view.has_image) {
    try {
      const image = h("img", { src: await picture(path, view.page), alt: `Page ${view.printed_page}` });
      await image.decode();
      const boxes = view.chunks.map((chunk) => boxesOf(chunk, view.page, terms).map((box) => own(chunk, box)));
      return h("figure.sheet", image, boxes);
    } catch (error) {
      fault = h("p.error", error.message);
    }
  }
  const texts = view.chunks.map((chunk, at) => {
    const title = chunk.section_title;
    const lacksHeading = title && title !== view.chunks[at - 1]?.section_title && !chunk.content.includes(title);
    return own(chunk, h("section.passage", lacksHeading && h("h3", title), body(chunk, terms)));
  });
  return h("article.sheet.text", fault, texts.length ? texts : h("p.empty", "There is no text on this page."));
}

/** Call `show` when the pending preview is ready or has failed, if `element` is still on the screen. */
export function whenPreviewed(path, view, element, show) {
  const wait = async () => {
    do await pause(PREVIEW_POLL_MS);
    while (element.isConnected && (await askWithRetry(`${path}/pages/1?preview=true`)).awaits_preview);
    if (element.isConnected) await show();
  };
  if (view.awaits_preview) reporting(wait)();
}

/** Choose the hit's page with its matching cell, or else the first that shows most of the query's words. */
export function pageWithWords({ boxes, content, table_json: table }, terms) {
  const cells = matchingCells(table, terms);
  if (table) return boxes.find(({ row, col }) => row && cells.has(`${row},${col}`))?.page;
  const [characters, texts] = [[...content], new Map()];
  boxes.forEach(({ page, offset }, at) => {
    const text = offset === null ? "" : characters.slice(offset, boxes[at + 1]?.offset ?? undefined).join("");
    texts.set(page, `${texts.get(page) ?? ""}\n${text.normalize("NFKC")}`);
  });
  const found = [...texts].map(([page, text]) => [page, terms.filter((term) => new RegExp(term, "iu").test(text)).length]);
  return found.reduce((best, each) => (each[1] > best[1] ? each : best), found[0])?.[0];
}

function boxesOf(chunk, page, terms) {
  const cells = matchingCells(chunk.table_json, terms);
  return chunk.boxes
    .filter((box) => box.page === page)
    .map(({ bbox: [x0, y0, x1, y1], row, col }) => {
      const box = h(row === null ? "div.box" : cells.has(`${row},${col}`) ? "div.box.cell.match" : "div.box.cell");
      const sides = { left: x0, top: y0, width: x1 - x0, height: y1 - y0 };
      for (const [side, share] of Object.entries(sides)) box.style[side] = `${share * 100}%`;
      return box;
    });
}

/** A chunk's text. A table is drawn as a grid, between its caption and its notes. `onlyRow` counts from 1. */
export function body(chunk, terms = [], onlyRow = null) {
  const parts = chunk.content.split("\n\n");
  const tableAt = chunk.table_json ? parts.findIndex((text) => text.startsWith("| ")) : -1;
  return parts.map((text, at) =>
    at === tableAt
      ? grid(chunk.table_json, text, terms, onlyRow)
      : h(text.replace(/^#+ /, "") === chunk.section_title ? "h3" : "p", marked(text, terms)),
  );
}

function grid(table, markdown, terms, onlyRow) {
  // In the later pieces of a table, only the Markdown joins a header of several rows.
  const joined = markdown.split("\n")[0].slice(2, -2).split(" | ");
  const header = joined.length === table.header.length ? joined.map((text) => text.replaceAll("\\|", "|")) : table.header;
  const cells = matchingCells(table, terms);
  const cell = (text, row, col) => h((row ? "td" : "th") + (cells.has(`${row},${col}`) ? ".match" : ""), text);
  const line = (texts, row) =>
    h(
      "tr",
      texts.map((text, col) => cell(text, row, col)),
    );
  const rows = [header, ...table.rows].map(line).filter((_, row) => !onlyRow || !row || row === onlyRow);
  return h("div.grid", h("table", rows));
}

/** Mark a chunk wherever it stands within `root`, and bring each of those places into view. */
export function highlight(root, chunkId) {
  for (const element of root.querySelectorAll("[data-chunk]")) {
    element.classList.toggle("cited", element.dataset.chunk === chunkId);
  }
  for (const pane of root.querySelectorAll(".pane")) {
    const target = pane.querySelector(".cited.match, .cited .match") ?? pane.querySelector(".cited");
    const [inner, outer] = [target?.getBoundingClientRect(), pane.getBoundingClientRect()];
    if (target && (inner.top < outer.top || inner.bottom > outer.bottom || inner.right > outer.right)) {
      target.scrollIntoView({ block: inner.height > outer.height ? "start" : "center", inline: "nearest" });
    }
  }
}
