// Building elements. Text only ever becomes a text node, so nothing that users wrote is taken for markup.

import { forThisPage } from "./wording.js";

/** `h("a.button", {href, onclick}, "text", child)`. Children that are null or false are left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = content[0]?.constructor === Object ? content.shift() : {};
  return Object.assign(fill(element, ...content), properties);
}

export function fill(element, ...content) {
  const shown = content.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  const children = document.createDocumentFragment();
  for (const child of shown) children.append(child);
  element.replaceChildren(children);
  return element;
}

export const byId = (id) => document.getElementById(id);

export const brand = () =>
  h("a.brand", { href: "/#/" }, h("img", { src: "/static/icon.svg", alt: "" }), "knowledge-pipeline");

export function choice(label, options, value) {
  return h(
    "select",
    { ariaLabel: label, value },
    options.map((option) => h("option", option)),
  );
}

/** A handler that shows its failure to the user. */
export function reporting(work) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    try {
      await work(event);
    } catch (error) {
      if (error.name !== "AbortError") tell(error.message);
    }
  };
}

export const button = (label, work) => h("button", { type: "button", onclick: reporting(work) }, label);

/** Ask in a dialog, and resolve to the label of the option that was chosen, or to "" for none. */
export function choose(question, options) {
  const buttons = [h("button", { value: "" }, "Cancel"), options.map((value) => h("button", { value }, value))];
  const dialog = h("dialog", h("p", question), h("form.row", { method: "dialog" }, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue))));
}

const ALERT_MS = 8000;
let alertTimer;

export function tell(message) {
  Object.assign(byId("alert"), { textContent: forThisPage(message), hidden: false });
  clearTimeout(alertTimer);
  alertTimer = setTimeout(() => (byId("alert").hidden = true), ALERT_MS);
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
