// Shows a finding: both rules field by field, the witness, and the ways out.

/** @import { Child, Finding, Params, Rule, Switch } from "./types.js" */
import { h, joined } from "./dom.js";
import { place } from "./format.js";
import { fieldsIn, terms } from "./match.js";
import { badge, kindLabel, wholeText } from "./parts.js";
import { within } from "./route.js";
import { describe, oneOf } from "./switches.js";

const maxOthers = 10;

/**
 * A finding that opens from one line.
 * @param {Finding} finding
 * @param {Switch[]} switches
 * @param {{open?: boolean, via?: Params}} options
 */
export function foldedFinding(finding, switches, { open, via } = {}) {
  return h("details", { class: "fold", open, "data-key": `${finding.rule} ${finding.kind} ${finding.switches}` },
    h("summary", "finding-line", badge(finding.severity, finding.severity), kindLabel(finding.kind),
      h("span", "message", finding.message, finding.switches && h("span", "muted", ` on ${describe(switches, finding.switches)}`))),
    h("div", "unfolded", evidence(finding, via)));
}

/**
 * @param {Finding} finding
 * @param {Params} via says which chain its witness is traced through, and on which switch, unless the finding does
 */
export function evidence(finding, via = {}) {
  const [rule, cause, ...others] = finding.sources;
  const marked = markedFields(finding);
  const advice = finding.advice ?? [];
  return [
    comparison(finding, cause ? [cause, rule] : [rule], marked),
    h("dl", "facts",
      others.length > 0 && fact("Also by", joined(others.slice(0, maxOthers).map((other) => h("span", "name", other.name))), others.length > maxOthers && " and others"),
      finding.witness && fact("Witness", witnessLink(finding.witness, via.rejection ? via : { ...via, switch: finding.enters ?? via.switch ?? oneOf(finding.switches) }, marked),
        finding.enters && h("span", "muted", ` entering ${finding.enters}`)),
      advice.length > 0 && fact("Way out", h("ul", "advice", advice.map((way, i) => h("li", "", i > 0 && h("span", "muted", "or "), way))))),
  ];
}

/**
 * @param {string} label
 * @param {Child[]} content
 */
export const fact = (label, ...content) => [h("dt", "", label), h("dd", "", content)];

/**
 * Two rules that test ip4.dst both test eth.type too, which is not worth a mark.
 * @param {Finding} finding
 */
function markedFields(finding) {
  const fields = finding.fields ?? [];
  const particular = fields.filter((field) => field !== "eth.type");
  return particular.length > 0 ? particular : fields;
}

/**
 * @param {string} text
 * @param {string[]} marked
 */
const isMarked = (text, marked) => fieldsIn(text).some((field) => marked.includes(field));

/**
 * @param {string} witness
 * @param {Params} via
 * @param {string[]} marked
 */
export function witnessLink(witness, via, marked = []) {
  return h("a", { class: "witness", href: within("trace", { ...via, packet: witness }) },
    h("code", "", joined(terms(witness).map(({ text }) => h("span", "term", isMarked(text, marked) ? h("mark", "", text) : text)), " && ")),
    h("span", "go", "Trace →"));
}

/**
 * @param {Finding} finding
 * @param {Rule[]} rules the cause, if there is one, and then the rule that the finding is on
 * @param {string[]} marked
 */
function comparison(finding, rules, marked) {
  const matches = rules.map((rule) => terms(rule.match ?? ""));
  const fields = [...new Set(matches.flat().map((term) => term.field))];
  const isCause = (/** @type {number} */ i) => i < rules.length - 1;
  const subject = finding.severity === "error" ? "bad" : "muted";

  const heading = (/** @type {Rule} */ rule, /** @type {number} */ i) =>
    h("th", { scope: "col" },
      h("span", `role ${isCause(i) ? "muted" : subject}`, isCause(i) ? "Cause" : finding.kind === "expectation" ? "Expectation" : "Affected rule"),
      h("span", "name", rule.name),
      h("span", "muted small", joined([rule.module, `priority ${rule.transaction_priority ?? 0}`, place(rule)], " · ")));
  const tests = (/** @type {string} */ field) => matches.map((match) => {
    const own = match.filter((term) => term.field === field);
    return h("td", "", own.length > 0 ? own.map(({ text }) => wholeText(text, { mark: isMarked(text, marked) })) : h("code", "muted", "–"));
  });
  // In a dependency it is the cause's actions that touch the marked fields.
  const actions = rules.map((rule, i) => h("td", "", wholeText(rule.actions ?? "", { mark: finding.kind === "dependency" && isCause(i) && marked.length > 0 })));

  return h("table", "versus",
    h("thead", "", h("tr", "", h("td"), rules.map(heading))),
    h("tbody", "",
      fields.length === 0 && h("tr", "", h("th", { scope: "row" }, "match"), rules.map(() => h("td", "muted", "every packet"))),
      fields.map((field) => h("tr", "", h("th", { scope: "row" }, field), tests(field))),
      h("tr", "actions", h("th", { scope: "row" }, "actions"), actions)));
}
