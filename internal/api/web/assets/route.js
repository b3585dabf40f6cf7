// The address holds the view and its filters, as in "#/rules?search=10.0.0.1", so any page can be linked to.

/** @import { Params } from "./types.js" */

/** @param {Params} params */
export function query(params) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @param {string} view
 * @param {Params} params
 */
export const href = (view, params = {}) => `#/${view}${query(params)}`;

/**
 * Links to a view, and keeps the choice of a switch.
 * @param {string} view
 * @param {Params} params
 */
export const within = (view, params = {}) => href(view, { ...params, switch: params.switch ?? current().params.switch });

export function current() {
  const [, view = "", search = ""] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { view, params: Object.fromEntries(new URLSearchParams(search)) };
}

/**
 * Shows the current view with other parameters, or with the same once more.
 * @param {Params} params
 * @param {"push" | "replace"} entry what happens to the history
 */
export function show(params, entry) {
  const address = href(current().view, params);
  if (entry === "push" && address !== location.hash) history.pushState(null, "", address);
  else history.replaceState(history.state, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
