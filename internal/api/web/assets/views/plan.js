/** @import { Child, DocumentEdits, Enforced, FlowChange, Op, Plan, Report, Rule, RuleChange, ServiceChange, Switch, View } from "../types.js" */
import * as api from "../api.js";
import { field } from "../controls.js";
import { h, joined } from "../dom.js";
import { foldedFinding, witnessLink } from "../finding.js";
import { count, endpoint, number } from "../format.js";
import { more, notice, ruleText, section, signs, transactionChange, wholeText } from "../parts.js";
import { planned } from "../planned.js";
import { current, show } from "../route.js";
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

const showAgain = () => show(current().params, "replace");
let edited = false;
form.addEventListener("submit", (event) => {
  event.preventDefault();
  planned.text = editor.value;
  planned.report = undefined;
  edited = false;
  showAgain();
});
editor.addEventListener("input", () => {
  if (edited === (editor.value !== planned.text)) return;
  edited = !edited;
  showAgain();
});
editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

/** @type {View} */
export const plan = {
  title: "Plan",
  purpose: "What a change would do. Nothing is applied from here.",
  controls: form,
  live: true,

  async render({ switches, revision, signal }) {
    if (!planned.text || (edited && !planned.report)) return null;
    const report = (planned.report ??= await api.plan(planned.text, signal));
    const { findings, documents = [], plans = [] } = report;
    const since = edited ? "The documents have been edited" : revision > (report.revision ?? 0) && "The chain has changed";
    return h("div", `plan ${since ? "old" : ""}`,
      since ? notice("warning", h("strong", "", "This verdict is old."), ` ${since} since. Plan again.`) : verdict(report),
      report.unknown_switches && notice("warning", `These switches have never connected: ${report.unknown_switches.join(", ")}.`),
      findings.length > 0 && section("Findings", count(findings.length, "finding"),
        findings.slice(0, maxItems).map((finding, i) => foldedFinding(finding, switches, { open: i === 0 && finding.severity !== "note", via: { planned: 1 } })),
        more(findings.length - maxItems, "finding")),
      report.enforced && enforced(report.enforced),
      documents.map(documentEdits),
      plans.map((each) => difference(each, switches)));
  },
};

/** @param {Report} report */
function verdict(report) {
  const errors = report.findings.filter((finding) => finding.severity === "error").length;
  return notice(report.accepted ? "ok" : "error",
    h("strong", "", !report.accepted ? `Would be rejected, for ${count(errors, "error")}.` : report.plans ? "Would be accepted." : "Would be accepted, and alters no flow."),
    " The change is to ", joined((report.transactions ?? []).slice(0, maxItems).map(transactionChange)), ".");
}

/** @param {Enforced} audit */
function enforced({ events, dropped, untraced = 0 }) {
  const total = dropped.reduce((sum, kind) => sum + kind.count, 0);
  return section("The end of an audit", `of ${count(events, "recent event")}, ${number(total)} would be dropped`,
    h("ul", "diff enforced", dropped.slice(0, maxItems).map((kind) => line("removed", `${count(kind.count, "event")} `, h("span", "name", kind.rule),
      h("code", "", ` ${kind.protocol} ${kind.source} > ${endpoint(kind.destination, kind.destination_port)}`)))),
    more(dropped.length - maxItems, "kind"),
    untraced > 0 && h("p", "more muted", `${count(untraced, "event")} could not be looked into.`));
}

/** @param {ServiceChange} change */
function serviceLines({ service, before, after, gained, lost }) {
  const becomes = (/** @type {Op} */ op, /** @type {string} */ words) => line(op, h("span", "name", service), ` becomes ${words}`);
  return [
    before && !after ? becomes("removed", "unreachable for every client") : lost && becomes("removed", `unreachable for clients such as ${lost.join(", ")}`),
    gained && becomes("added", `reachable for clients such as ${gained.join(", ")}`),
  ];
}

/** @param {DocumentEdits} document */
const documentEdits = ({ name, edits, more: left = 0 }) =>
  section(`Edits to ${name}`, count(edits.length + left, "edit"),
    h("ul", "diff edits-to", edits.map(({ op, path, before, after }) =>
      line(op, h("span", "name", path), before && wholeText(before), after && wholeText(after, { does: !!before }), !before && !after && " is in another order"))),
    more(left, "edit"));

/**
 * @param {Plan} plan
 * @param {Switch[]} switches
 */
function difference({ switches: scope, rules, flows, groups = [], counts, traffic, services = [], more_services: moreServices }, switches) {
  const entries = [...flows, ...groups];
  const fate = (/** @type {string} */ end, /** @type {string | undefined} */ rule) =>
    h("td", "", h("span", `toned ${end === "drop" ? "error" : "ok"}`, end), rule && h("p", "name small", rule));
  return section(`Difference on ${describe(switches, scope)}`,
    `${count(counts.added, "flow")} to add, ${number(counts.changed)} to change, ${number(counts.removed)} to remove`,
    services.length > 0 && part(`Services (${number(services.length)}${moreServices ? "+" : ""})`, true,
      h("ul", "diff services", services.slice(0, maxItems).map(serviceLines)), more(services.length - maxItems, "service")),
    part(`Traffic (${number(traffic.shifts.length)}${traffic.more ? "+" : ""})`, true,
      traffic.shifts.length === 0 ? h("p", "muted", "No packet was found whose fate changes.") : h("table", "grid shifts",
        h("thead", "", h("tr", "", ["Packets such as", "Now", "Then"].map((title) => h("th", "", title)))),
        h("tbody", "", traffic.shifts.map((shift) =>
          h("tr", "", h("td", "", witnessLink(shift.witness, { planned: 1, switch: oneOf(scope) })), fate(shift.before, shift.before_rule), fate(shift.after, shift.after_rule))))),
      traffic.undecided && h("p", "muted", "Some packets could not be compared within the work budget.")),
    part(`Rules (${number(rules.length)})`, true, h("ul", "diff", rules.slice(0, maxItems).map(ruleLines)), more(rules.length - maxItems, "rule")),
    part(`Flows and groups (${number(entries.length)})`, false, h("ul", "diff", entries.slice(0, maxItems).map(flowLines)), more(entries.length - maxItems, "change")));
}

/**
 * @param {string} title
 * @param {boolean} open
 * @param {Child[]} content
 */
const part = (title, open, ...content) => h("details", { class: "fold", "data-key": title, open }, h("summary", "", h("strong", "", title)), h("div", "unfolded", content));

/**
 * @param {Op} op
 * @param {Child[]} content
 */
const line = (op, ...content) => h("li", op, h("span", { class: "sign", role: "img", "aria-label": op }, signs[op]), h("div", "", content));

/** @param {RuleChange} change */
function ruleLines({ before, after, served_by: servedBy, stays_for: staysFor, passes_to: passesTo }) {
  const text = (/** @type {Rule} */ rule) => [h("span", "name", rule.name), ruleText(rule)];
  const remark = (/** @type {string} */ words, /** @type {string[] | undefined} */ names) => names && h("div", "muted small", wholeText(`${words} ${names.join(", ")}`));
  return [
    before && line("removed", text(before), remark("Its flow stays for", staysFor), remark("Its flows pass to", passesTo)),
    after && line("added", text(after), remark("Needs no flow: served by", servedBy)),
  ];
}

/** @param {FlowChange} change */
const flowLines = ({ before, after }) => [before && line("removed", wholeText(before)), after && line("added", wholeText(after))];
