// Signing in, the list of libraries, and the screen that the address names.

import { ask, libraryLink, libraryPath, signIn, signOut } from "./api.js";
import { documentScreen } from "./document.js";
import { brand, button, byId, fill, h, reporting, tell } from "./dom.js";
import { libraryScreen } from "./library.js";
import { reportScreen } from "./report.js";
import { searchScreen, workspaceLink } from "./search.js";

const SCREENS = { libraries: libraryScreen, documents: documentScreen, search: searchScreen, reports: reportScreen };
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (location.hash.startsWith("#token=")) {
    signIn(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  try {
    const paths = ["session", "kb", "workspaces"];
    const [session, libraries, workspaces] = await Promise.all(paths.map((path) => ask(`/api/v1/${path}`, { signal })));
    const [path, query] = location.hash.split("?");
    const [, kind, subject = ""] = path.split("/").map(decodeURIComponent);
    const context = { session, libraries, workspaces, signal, subject, query: new URLSearchParams(query) };
    context.showShelf = (current) => showShelf(context, current);
    context.show = (title, ...content) => signal.aborted || show(title, ...content);
    context.showShelf();
    if (Object.hasOwn(SCREENS, kind)) await SCREENS[kind](context);
    else if (libraries.length) location.replace(libraryLink(libraries[0].name));
    else show("Welcome", notice("There is no library yet", "Name one on the left, then drop files into it."));
  } catch (error) {
    if (error.status === 401) showSignIn();
    else if (!signal.aborted) show("Error", notice("This cannot be shown", error.message));
  }
}

function show(title, ...content) {
  document.title = `${title} · knowledge-pipeline`;
  fill(byId("screen"), content);
}

const notice = (title, ...content) => h("section.notice", h("h1", title), h("p", content));

function showShelf({ session, libraries, workspaces }, current) {
  const entry = (href, name, count) =>
    h("a.entry", { href, ariaCurrent: href === current ? "page" : null }, h("span", name), h("small", String(count)));
  fill(
    byId("shelf"),
    brand(),
    h("h2", "Libraries"),
    libraries.map(({ name, documents }) => entry(libraryLink(name), name, documents)),
    session.is_owner && newLibraryForm(),
    workspaces.length > 0 && h("h2", "Workspaces"),
    workspaces.map(({ name, bindings }) => entry(workspaceLink(name), name, bindings.length)),
    h(
      "footer",
      h("a", { href: "/docs" }, "API"),
      button("Sign out", () => (signOut(), location.reload())),
    ),
  );
}

function newLibraryForm() {
  const name = h("input", { placeholder: "+ New library", ariaLabel: "New library", required: true });
  const create = async () => {
    if (/^$|^\.|\//.test(name.value.trim()))
      throw new Error("A library needs a name, with no slash and no dot at its start.");
    const library = await ask(libraryPath(name.value.trim()), { method: "PUT", body: {} });
    if (library.notes.length) tell(library.notes.join(" "));
    location.hash = libraryLink(library.name);
  };
  return h("form", { onsubmit: reporting(create) }, name);
}

function showSignIn() {
  const token = h("input", { type: "password", placeholder: "kp_…", ariaLabel: "Token", required: true });
  const enter = async () => {
    signIn(encodeURI(token.value.trim().split("#token=").pop()));
    await ask("/api/v1/session");
    await route();
  };
  const screen = notice("Sign in", "Open the link that ", h("code", "kp up"), " printed, or paste a token.");
  screen.append(h("form.row", { onsubmit: reporting(enter) }, token, h("button.primary", "Sign in")));
  leaving.abort();
  fill(byId("tray"));
  byId("alert").hidden = true;
  fill(byId("shelf"), brand());
  show("Sign in", screen);
}

// A file that misses the drop zone must not replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("hashchange", route);
addEventListener("signedout", () => document.title.startsWith("Sign in ·") || showSignIn());
route();
