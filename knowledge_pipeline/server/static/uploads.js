// The drop zone, and the tray that follows each file from its first byte until it is searchable.

import { authorization, checkSession, documentLink, documentPath, libraryPath, askWithRetry } from "./api.js";
import { button, byId, fill, h, pause, reporting } from "./dom.js";
import { badge, isBusy, progress, status, unreadWarning, withCommands } from "./labels.js";
import { givenAway, isLabelNote, labelFields, mayGive, shutsOut, worded } from "./tags.js";

const POLL_MS = 700;
const SENDS = 3; // to a server that answers between them, and so may be dropping this very file
const LINGER_MS = 6000; // for a file that went well; any other stays until it is dismissed
let sending = Promise.resolve();
let following = Promise.resolve();

export function dropZone({ session }, library, onChange) {
  const labels = labelFields();
  const upload = async (named) => {
    const [given, groups] = [labels.changes(), session.groups[library]];
    if (!named.length || !(await mayGive(named.length > 1 ? "these files" : named[0][0], given.readers, groups))) return;
    const isGivenAway = shutsOut(given.readers, groups);
    named.forEach(([name, file]) => enqueue(library, name, file, { ...given, isGivenAway }, onChange));
  };
  const picker = h("input", { type: "file", multiple: true, accept: session.suffixes.join() });
  picker.onchange = reporting(() => {
    const named = [...picker.files].map((file) => [file.name, file]);
    picker.value = "";
    return upload(named);
  });
  const limits = h("small", `PDF, Office, text, HTML, mail, CHM and images, up to ${session.max_file_mb} MB each`);
  const zone = h("label.drop", picker, h("span", "Drop files or folders here, or ", h("u", "choose files")), limits);
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = reporting(async ({ dataTransfer }) => {
    zone.classList.remove("over");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    await upload((await Promise.all(items.map(dropped))).flat());
  });
  return [zone, h("div.row.labels", h("small", "For the next uploads:"), labels.elements)];
}

function dropped(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry?.isDirectory ? filesBelow(entry) : [[file.name, file]];
}

/** List a dropped folder as [path, file] pairs, leaving out hidden files. */
async function filesBelow(entry) {
  if (/^(\.|~\$)/.test(entry.name)) return [];
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise(entry.file.bind(entry))]];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length;) {
    found.push(...(await Promise.all(batch.map(filesBelow))).flat());
  }
  return found;
}

/** Send each file in its own request, so one refusal stops no other. One is sent and one is polled at a time. */
function enqueue(library, name, file, labels, onChange) {
  const [title, state] = [h("strong", name), h("div", progress("waiting"))];
  const dismiss = Object.assign(
    button("×", () => card.remove()),
    { ariaLabel: "Dismiss" },
  );
  const card = h("article.upload", h("header", title, dismiss), state);
  const refuse = (error) => fill(state, badge("rejected"), h("p.error", error.message));
  byId("tray").append(card);

  /** Show that the connection is down. Dismissing the card stops the retries. */
  const waitingIn = (line) => () => {
    if (!card.isConnected) throw new DOMException("The card was dismissed.", "AbortError");
    fill(line, progress("waiting for the connection"));
  };

  /** A file that did arrive is unchanged the second time, so sending it again does no harm. */
  async function deliver() {
    for (let sent = 1; ; sent++) {
      const admissions = await send(library, name, file, labels, (...counts) => fill(state, progress("uploading", ...counts)));
      const asNew = (each) => (each.status === "skipped" ? { ...each, status: "pending" } : each);
      if (admissions) return sent > 1 ? admissions.map(asNew) : admissions;
      if (sent === SENDS) throw new Error(`${name} did not reach the server. Drop it again.`);
      await pause(POLL_MS);
      await askWithRetry("/api/v1/session", { onWait: waitingIn(state) });
    }
  }

  /** Show one document until it is finished. Return whether it went well and there is nothing to tell. */
  async function follow(admission, heading, line) {
    const { document_id: id, status: admitted, replaced, notes } = admission;
    let info = admission;
    while (id && isBusy(info)) {
      info = await askWithRetry(documentPath(library, id), { onWait: waitingIn(line) });
      fill(line, status(info));
      if (isBusy(info)) await pause(POLL_MS);
    }
    const told = notes.filter(isLabelNote);
    if (id) fill(heading, h("a", { href: documentLink(id) }, heading.textContent));
    fill(
      line,
      badge(info.status),
      admitted === "skipped" && (told.length ? " same content" : " unchanged"),
      info.error && h("p.error", withCommands(info.error.message)),
      told.map((note) => h("p.warning", withCommands(worded(note)))),
      replaced && !info.error && h("p.warning", `It replaced the version from ${replaced}.`),
      unreadWarning(info),
    );
    return !(info.error || replaced || told.length || info.unread_pages.length || info.status === "deleted");
  }

  /** An archive gets a line for each member. */
  function show(admissions) {
    if (labels.isGivenAway && !admissions.some(({ error }) => error)) {
      onChange();
      return fill(state, h("p", `Stored. ${givenAway(name, labels.readers)}`));
    }
    const isOne = admissions.length === 1 && !/\.(zip|mbox)$/i.test(name);
    const member = (admission) => [admission, h("span", admission.name.replace(/^.*?\.(zip|mbox)\//i, "")), h("div")];
    const lines = isOne ? [[admissions[0], title, state]] : admissions.map(member);
    lines.forEach(([admission, , line]) => fill(line, status(admission)));
    if (!isOne) fill(state, h("ul.members", lines.map(([, heading, line]) => h("li", heading, line))));
    onChange();
    following = following
      .then(async () => {
        const wentWell = [];
        for (const line of lines) wentWell.push(await follow(...line));
        if (wentWell.every(Boolean)) setTimeout(() => card.remove(), LINGER_MS);
      })
      .catch((error) => fill(state, h("p.error", error.message)));
  }

  sending = sending.then(deliver).then(show, refuse);
}

/** This uses XMLHttpRequest, since `fetch` reports no progress. Resolves to null if no answer came. */
function send(library, name, file, { metadata, readers }, onProgress) {
  const [form, request] = [new FormData(), new XMLHttpRequest()];
  form.append("files", file, name);
  if (metadata) form.append("metadata", JSON.stringify(metadata));
  if (readers?.length) form.append("readers", JSON.stringify(readers));
  request.open("POST", `${libraryPath(library)}/documents`);
  request.setRequestHeader("Authorization", authorization());
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded, total);
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      const refusal = new Error(request.response?.error?.message ?? `${name} did not reach the server`);
      if (request.status === 202) resolve(request.response?.documents);
      else if (!request.status || (request.status > 500 && !request.response?.error)) resolve(null);
      else checkSession().then(() => reject(refusal), reject);
    };
    request.send(form);
  });
}
