// Forms whose fields are the parameters in the address.

/** @import { Child } from "./types.js" */
import { h, patch } from "./dom.js";
import { show } from "./route.js";

const typingPauseMs = 200;

/** @param {HTMLFormElement} form */
export const values = (form) => /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));

/**
 * Returns a form that takes effect as it is filled in, from the first page on.
 * @param {Child[]} fields
 */
export function filters(...fields) {
  const form = h("form", { class: "filters", role: "search" }, fields);
  let pause = 0;
  const apply = () => form.isConnected && show(values(form), "replace");
  form.addEventListener("input", (event) => {
    clearTimeout(pause);
    // A choice goes into the address at once, or a live update could put the old one back.
    if (event.target instanceof HTMLSelectElement) apply();
    else pause = setTimeout(apply, typingPauseMs);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  return form;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h("label", control.hasAttribute("aria-keyshortcuts") ? "field wide" : "field", label, control);

/** @param {string} name */
export const select = (name) => h("select", { name });

/**
 * @param {string} name
 * @param {string} placeholder
 * @param {string} [shortcut]
 */
export const textBox = (name, placeholder, shortcut) =>
  h("input", { name, type: "search", placeholder, maxlength: 256, autocomplete: "off", spellcheck: "false", "aria-keyshortcuts": shortcut });

/** @param {string} placeholder */
export const searchBox = (placeholder) => textBox("search", placeholder, "/");

/**
 * Gives a select its options and its value, which is added if it is not among them.
 * @param {HTMLSelectElement} control
 * @param {[value: string, label: string][]} options
 * @param {string} value
 */
export function offer(control, options, value = "") {
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value || "None yet"]];
  patch(control, all.map(([known, label]) => h("option", { value: known }, label)));
  control.value = value;
}

/** @type {(all: string, values: string[]) => [string, string][]} */
export const orAll = (all, values) => ["", ...values].map((value) => [value, value || all]);

/**
 * Has the text boxes show what the address says, whatever was typed in them before.
 * @param {HTMLElement} controls
 * @param {Record<string, string | undefined>} params
 */
export function follow(controls, params) {
  for (const box of controls.querySelectorAll("input")) {
    const value = params[box.name] ?? "";
    if (box.value !== value) box.value = value; // Else the caret stays.
  }
}
