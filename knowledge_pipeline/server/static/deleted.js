// A library's deleted documents, which a writer can restore.

import { documentLink, documentPath, libraryPath, request, withQuery } from "./api.js";
import { button, fill, h } from "./dom.js";
import { counted, moment } from "./labels.js";

export function deletedList(library, signal, onRestore) {
  const element = h("details.deleted", { hidden: true });

  function entry(info) {
    const restore = () => request(`${documentPath(library, info.id)}/restore`, { method: "POST" }).then(onRestore);
    return h(
      "li.row",
      h("a", { href: documentLink(info.id) }, info.name),
      h("small", `v${info.version}, deleted ${moment(info.deleted_at)}, kept until ${moment(info.restorable_until)}`),
      button("Restore", restore),
    );
  }

  async function refresh(name) {
    const reply = await request(withQuery(`${libraryPath(library)}/deleted`, { name }), { signal });
    const [rows, total] = [await reply.json(), Number(reply.headers.get("X-Total-Count"))];
    const more = total > rows.length && h("small", `${total - rows.length} more; filter by name to find them.`);
    fill(element, h("summary", counted(total, "deleted document")), h("ul", rows.map(entry)), more);
    element.hidden = !total;
  }

  return { element, refresh };
}
