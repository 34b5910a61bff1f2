// A library's series of editions, and the words for a hit's or a document's edition.

import { documentLink, libraryPath, request } from "./api.js";
import { fill, h } from "./dom.js";

export function editionList(library, signal) {
  const element = h("details.editions", { hidden: true });

  const edition = (each) =>
    h(
      "li.row",
      h("a", { href: documentLink(each.document_id) }, each.name),
      h(`span.badge.${each.status === "current" ? "ready" : "partial"}`, each.status),
      h("small", [dated(each), each.version && `version ${each.version}`, ...each.amends.map((name) => `amends ${name}`)].filter(Boolean).join(", ")),
    );
  const series = (each) =>
    h("section", h("small", `Joined by ${each.reason}`), h("ul", each.editions.map(edition)), each.notes.map((note) => h("p.warning", note)));

  async function refresh() {
    const reply = await request(`${libraryPath(library)}/editions`, { signal });
    const [rows, total] = [await reply.json(), Number(reply.headers.get("X-Total-Count"))];
    const more = total > rows.length && h("small", `${total - rows.length} more; \`kp editions\` lists them all.`);
    fill(element, h("summary", `${total.toLocaleString("en")} series of editions`), rows.map(series), more);
    element.hidden = !total;
  }

  return { element, refresh };
}

const EVIDENCE = { tag: "its tag", text: "its text", name: "its name", mail: "its header", properties: "its properties" };

export const dated = ({ date, date_from: from }) => date && `dated ${date}${from ? ` by ${EVIDENCE[from]}` : ""}`;

/** What a reader must know before relying on a hit. */
export function editionWarnings({ date, is_draft: isDraft, superseded_by: successor, amended_by: amendments = [] }) {
  const warnings = [isDraft ? "a draft" : new Date(date) > Date.now() && "upcoming", successor && `superseded by ${successor}`, amendments.length > 0 && `amended by ${amendments.join(", ")}`];
  return warnings.filter(Boolean).map((text) => h("small.warning", text));
}
