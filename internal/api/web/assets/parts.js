// Small pieces that several views show.

/** @import { Child, Op, Rule, TransactionChange } from "./types.js" */
/** @import { Problem } from "./api.js" */
import { h, joined } from "./dom.js";
import { brief, count, number, second } from "./format.js";
import { href } from "./route.js";

/**
 * @param {string} text
 * @param {string} tone
 */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {string} kind */
export const kindLabel = (kind) => h("span", { class: "kind", "data-kind": kind }, kind);

/**
 * @param {string} title
 * @param {Child[]} explanation
 */
export const empty = (title, ...explanation) => h("div", "card empty", h("h2", "", title), h("p", "muted", explanation));

/**
 * @param {"ok" | "note" | "warning" | "error"} tone
 * @param {Child[]} content
 */
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}`, role: tone === "error" ? "alert" : "status" }, content);

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} content
 */
export const section = (title, aside, ...content) =>
  h("section", { class: "card", "data-key": title }, h("header", "", h("h2", "", title), h("span", "muted small", aside)), content);

/**
 * @param {number} left
 * @param {string} noun
 */
export const more = (left, noun) => left > 0 && h("p", "more muted", `and ${count(left, `more ${noun}`)}`);

/**
 * @param {string} name is its class
 * @param {string[]} titles
 * @param {Child} rows
 */
export const grid = (name, titles, rows) => h("table", `grid listing ${name}`, h("thead", "", h("tr", "", titles.map((title) => h("th", "", title)))), h("tbody", "", rows));

/** @param {string | undefined} counted */
export const counting = (counted) => (counted ? `counted at ${second(counted)}` : "without counters: no connected switch runs them");

/**
 * Shows code. A rule that lists a large set would fill the screen, so that opens from its start.
 * @param {string} text
 * @param {{does?: boolean, mark?: boolean}} style
 */
export function wholeText(text, { does, mark } = {}) {
  const code = (/** @type {string} */ part) => h("code", does ? "does" : "", mark ? h("mark", "", part) : part);
  const start = brief(text);
  return start === text ? code(text) : h("details", "long", h("summary", "", code(start), h("span", "go", `All ${count(text.length, "character")}`)), code(text));
}

/** @param {Rule} rule */
export const ruleText = (rule) => [wholeText(rule.match ?? ""), wholeText(rule.actions ?? "", { does: true })];

/**
 * Links to the live rule with a name.
 * @param {string} name
 * @param {string | undefined} onSwitch
 */
export const ruleLink = (name, onSwitch) =>
  h("a", { class: "name", href: href("rules", { switch: onSwitch, name }) }, name);

/**
 * @param {string[]} names
 * @param {string | undefined} onSwitch
 * @param {number} total
 */
export const ruleLinks = (names, onSwitch, total = names.length) => [
  joined(names.map((name) => ruleLink(name, onSwitch))),
  total > names.length && ` and ${number(total - names.length)} more`,
];

/** @type {Record<Op, string>} */
export const signs = { added: "+", changed: "~", removed: "−", unchanged: "=" };

/** @param {TransactionChange} txn */
export const transactionChange = (txn) => [
  `${{ added: "add", changed: "replace", removed: "remove", unchanged: "keep" }[txn.op]} `,
  h("span", "name", txn.name),
  ` (${txn.module}, priority ${txn.priority})`,
];

/** @param {Problem} problem */
export function refusal(problem) {
  const shown = problem.mistakes.slice(0, 50);
  return notice("error",
    shown.length === 0 ? problem.message : h("ul", "", shown.map((mistake) =>
      h("li", "", !!mistake.line && h("strong", "", `Line ${mistake.line}${mistake.column ? `, column ${mistake.column}` : ""}: `),
        mistake.location && `${mistake.location}: `, mistake.message))),
    more(problem.mistakes.length - shown.length, "mistake"));
}
