// Names and chooses switches.

/** @import { Switch } from "./types.js" */

/** @param {Switch} sw */
export const nameOf = (sw) => sw.name || sw.description || sw.id;

/** @param {Switch} sw */
export const isAdopted = (sw) => !sw.foreign_flows;

/**
 * Stands for a switch that documents name, and that has never connected.
 * @param {string} selector
 * @returns {Switch}
 */
export const awaited = (selector) => ({ id: selector, connected: false, in_sync: false, awaited: true });

/**
 * A scope lists selectors: an id, a description, or "ID (DESCRIPTION)".
 * @param {string} selector
 */
const plain = (selector) => selector.match(/^([0-9a-f]{16}) \(.*\)$/)?.[1] ?? selector;

/**
 * @param {Switch[]} switches
 * @param {string} selector
 */
export const find = (switches, selector) => switches.find((sw) => [sw.id, sw.name, sw.description].includes(plain(selector)));

/**
 * Returns the selector to send: that in the address, or else the first connected switch.
 * @param {Switch[]} switches
 * @param {string | undefined} selector
 */
export function chosen(switches, selector) {
  if (selector) return find(switches, selector)?.id ?? selector;
  return (switches.find((sw) => sw.connected && isAdopted(sw)) ?? switches.find(isAdopted))?.id;
}

/** @param {string[] | undefined} scope */
export const oneOf = (scope) => scope?.filter((selector) => selector !== "*").map(plain)[0];

/**
 * @param {Switch[]} switches
 * @param {string[] | undefined} scope
 */
export function describe(switches, scope) {
  if (!scope?.length) return "all switches";
  const names = scope.map((selector) => {
    const sw = find(switches, selector);
    return sw ? nameOf(sw) : selector === "*" ? "switches that no document names" : selector;
  });
  return names.length > 3 ? `${names.slice(0, 2).join(", ")} and ${names.length - 2} more` : names.join(", ");
}

/**
 * @param {Switch[]} switches
 * @returns {[string, string][]}
 */
export const options = (switches) => switches.filter(isAdopted).map((sw) => [sw.id, sw.connected ? nameOf(sw) : `${nameOf(sw)} (${sw.awaited ? "not yet seen" : "away"})`]);
