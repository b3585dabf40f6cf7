/** @import { Child, FlowChange, Op, Plan, Report, Rule, RuleChange, Switch, View } from "../types.js" */
import * as api from "../api.js";
import { field } from "../controls.js";
import { h, joined } from "../dom.js";
import { foldedFinding, witnessLink } from "../finding.js";
import { brief, count, number } from "../format.js";
import { more, notice, section, signs, transactionChange } from "../parts.js";
import { show } from "../route.js";
import { describe, oneOf } from "../switches.js";

// A longer plan is for "flowpact plan --all".
const maxItems = 100;

const example = `name: fw
module: firewall
priority: 300
spec:
  default: allow
  rules:
  - {action: deny, protocol: tcp, ports: 23}`;

const editor = h("textarea", { class: "code", rows: 12, placeholder: example, required: true, spellcheck: "false", wrap: "off", "aria-keyshortcuts": "/" });
const form = h("form", "editor", field("Documents, in YAML or JSON", editor),
  h("p", "", h("button", { class: "primary", "aria-keyshortcuts": "Control+Enter" }, "Plan"), h("span", "muted small", "or Ctrl+Enter")));

// The text stays out of the address: it may be long, and private.
let submitted = "";
form.addEventListener("submit", (event) => {
  event.preventDefault();
  submitted = editor.value;
  show({}, "replace");
});
editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

/** @type {View} */
export const plan = {
  title: "Plan",
  purpose: "What a change would do. Nothing is applied from here.",
  controls: form,

  async render({ switches, signal }) {
    if (!submitted) return null;
    const report = await api.plan(submitted, signal);
    const { findings, plans = [] } = report;
    return [
      verdict(report),
      report.unknown_switches && notice("warning", `These switches have never connected: ${report.unknown_switches.join(", ")}.`),
      findings.length > 0 && section("Findings", count(findings.length, "finding"),
        findings.slice(0, maxItems).map((finding, i) => foldedFinding(finding, switches, { open: i === 0 && finding.severity !== "note" })),
        more(findings.length - maxItems, "finding")),
      plans.map((each) => difference(each, switches)),
    ];
  },
};

/** @param {Report} report */
function verdict(report) {
  const errors = report.findings.filter((finding) => finding.severity === "error").length;
  return notice(report.accepted ? "ok" : "error",
    h("strong", "", !report.accepted ? `Would be rejected, for ${count(errors, "error")}.` : report.plans ? "Would be accepted." : "Would be accepted, and alters no flow."),
    " The change is to ", joined((report.transactions ?? []).slice(0, maxItems).map(transactionChange)), ".");
}

/**
 * @param {Plan} plan
 * @param {Switch[]} switches
 */
function difference({ switches: scope, rules, flows, groups = [], counts, traffic }, switches) {
  const entries = [...flows, ...groups];
  const fate = (/** @type {string} */ end, /** @type {string | undefined} */ rule) =>
    h("td", "", h("span", `toned ${end === "drop" ? "error" : "ok"}`, end), rule && h("p", "name small", rule));
  return section(`Difference on ${describe(switches, scope)}`,
    `${count(counts.added, "flow")} to add, ${number(counts.changed)} to change, ${number(counts.removed)} to remove`,
    part(`Traffic (${number(traffic.shifts.length)}${traffic.more ? "+" : ""})`, true,
      traffic.shifts.length === 0 ? h("p", "muted", "No packet was found whose fate changes.") : h("table", "grid shifts",
        h("thead", "", h("tr", "", ["Packets such as", "Now", "Then"].map((title) => h("th", "", title)))),
        h("tbody", "", traffic.shifts.map((shift) =>
          h("tr", "", h("td", "", witnessLink(shift.witness, oneOf(scope))), fate(shift.before, shift.before_rule), fate(shift.after, shift.after_rule))))),
      traffic.undecided && h("p", "muted", "Some packets could not be compared within the work budget.")),
    part(`Rules (${number(rules.length)})`, true, h("ul", "diff", rules.slice(0, maxItems).map(ruleLines)), more(rules.length - maxItems, "rule")),
    part(`Flows and groups (${number(entries.length)})`, false, h("ul", "diff", entries.slice(0, maxItems).map(flowLines)), more(entries.length - maxItems, "change")));
}

/**
 * @param {string} title
 * @param {boolean} open
 * @param {Child[]} content
 */
const part = (title, open, ...content) => h("details", { class: "fold", open }, h("summary", "", h("strong", "", title)), h("div", "unfolded", content));

/**
 * @param {Op} op
 * @param {Child[]} content
 */
const line = (op, ...content) => h("li", op, h("span", { class: "sign", role: "img", "aria-label": op }, signs[op]), h("div", "", content));

/** @param {RuleChange} change */
function ruleLines({ before, after, served_by: servedBy, stays_for: staysFor, passes_to: passesTo }) {
  const text = (/** @type {Rule} */ rule) => [h("span", "name", rule.name), h("code", "", brief(rule.match ?? "")), h("code", "does", brief(rule.actions ?? ""))];
  const remark = (/** @type {string} */ words, /** @type {string[] | undefined} */ names) => names && h("p", "muted small", `${words} ${brief(names.join(", "))}`);
  return [
    before && line("removed", text(before), remark("Its flow stays for", staysFor), remark("Its flows pass to", passesTo)),
    after && line("added", text(after), remark("Needs no flow: served by", servedBy)),
  ];
}

/** @param {FlowChange} change */
const flowLines = ({ before, after }) => [before && line("removed", h("code", "", brief(before))), after && line("added", h("code", "", brief(after)))];
