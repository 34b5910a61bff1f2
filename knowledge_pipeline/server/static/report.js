// A library's report, which Dagster links to.

import { ask, libraryLink, libraryPath } from "./api.js";
import { h } from "./dom.js";

export async function reportScreen({ subject: library, signal, show, showShelf }) {
  const { html } = await ask(`${libraryPath(library)}/report`, { signal });
  // This origin allows no inline style, so the report's sheet is applied by script, in a shadow tree.
  const [, css, body] = html.match(/<style>(.*?)<\/style>.*?<body>(.*)<\/body>/s);
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css.replaceAll(":root", ":host").replace(/^body \{/m, ":host { display: block;"));
  const page = h("div");
  const tree = page.attachShadow({ mode: "open" });
  tree.adoptedStyleSheets = [sheet];
  tree.append(...new DOMParser().parseFromString(body, "text/html").body.childNodes);
  showShelf(libraryLink(library));
  show(`Report on ${library}`, page);
}
