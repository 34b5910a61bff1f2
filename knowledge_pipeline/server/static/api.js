// Requests to the server, and the inspector's own addresses.

import { h, pause } from "./dom.js";
import { withLabels } from "./wording.js";

// The token is not a cookie, because the browser would send that to every other port of this host too.
const TOKEN = "kp-token";
export const signIn = (token) => localStorage.setItem(TOKEN, token);
export const signOut = () => localStorage.removeItem(TOKEN);
export const authorization = () => `Bearer ${localStorage.getItem(TOKEN) ?? ""}`;

export const libraryPath = (library) => `/api/v1/kb/${encodeURIComponent(library)}`;
export const documentPath = (library, id) => `${libraryPath(library)}/documents/${id}`;

export function withQuery(path, values = {}) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
  return query.size ? `${path}?${query}` : path;
}

export const libraryLink = (library) => `#/libraries/${encodeURIComponent(library)}`;
export const documentLink = (id, place) => withQuery(`#/documents/${id}`, place);

/** Most routes answer an expired token with 404, and this one with 401. The owner's expires when `kp up` stops. */
export async function checkSession() {
  const reply = await fetch("/api/v1/session", { headers: { Authorization: authorization() } }).catch(() => null);
  if (reply?.status !== 401) return;
  dispatchEvent(new Event("signedout"));
  throw new DOMException("The session has ended.", "AbortError");
}

const TRANSIENT_STATUSES = [502, 503, 504]; // as a proxy answers for a server that is away
const RETRY_MS = 1500;
const unanswered = () => Object.assign(new Error("The server does not answer. Is `kp up` or `kp serve` still running?"), { isTransient: true });

/** Ask until the network and the server are back. `onWait` is called before each wait, and may throw to give up. */
export async function askWithRetry(path, { onWait, signal } = {}) {
  for (; ; await pause(RETRY_MS)) {
    try {
      return await ask(path, { signal });
    } catch (error) {
      if (!error.isTransient) throw error;
      onWait?.();
    }
  }
}

export async function request(path, { method = "GET", body, signal, groups } = {}) {
  const headers = { Authorization: authorization(), ...(body && { "Content-Type": "application/json" }) };
  if (groups) headers["X-Groups"] = encodeURIComponent(groups);
  const reply = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) }).catch((error) => {
    throw error.name === "AbortError" ? error : unanswered();
  });
  if (reply.ok) return reply;
  if (reply.status === 404) await checkSession();
  const refusal = await reply.json().catch(() => null);
  const message = refusal?.error?.message ?? reply.statusText;
  throw Object.assign(new Error(reply.status === 422 ? withLabels(message) : message), { status: reply.status, isTransient: TRANSIENT_STATUSES.includes(reply.status) });
}

export async function ask(path, options) {
  return (await request(path, options)).json().catch((error) => {
    throw error.name === "AbortError" ? error : unanswered(); // the reply was cut short
  });
}

/** Save it as plain bytes, so that the browser never shows the file on this origin. */
export async function download(path, name) {
  const bytes = new Blob([await (await request(path)).blob()], { type: "application/octet-stream" });
  const link = h("a", { href: URL.createObjectURL(bytes), download: name.split("/").pop() });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
