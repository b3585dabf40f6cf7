/** @import { Finding, Rejection, Switch, View } from "../types.js" */
import * as api from "../api.js";
import { chart, periodName } from "../chart.js";
import { field, filters, offer, orAll, searchBox, select } from "../controls.js";
import { h, joined } from "../dom.js";
import { evidence, foldedFinding } from "../finding.js";
import { count, day, second } from "../format.js";
import { pager, turnTo } from "../pager.js";
import { empty, kindLabel, more, notice, section, transactionChange } from "../parts.js";
import { href, within } from "../route.js";
import { chosen, describe, options } from "../switches.js";

const [module, kind, onSwitch, hours] = ["module", "kind", "switch", "hours"].map(select);

/** @type {[string, string][]} */
const ranges = [["", "All time"], ["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"], ["720", "Last 30 days"]];

/** @type {View} */
export const rejections = {
  title: "Rejections",
  purpose: "Changes that were turned down, each with a packet that proves why.",
  controls: filters(field("Search", searchBox("Rule, address, author…")), field("Module", module), field("Kind", kind), field("Switch", onSwitch), field("Time", hours)),
  live: true,
  refreshSeconds: 30,

  async render({ params, switches, signal }) {
    const filter = { module: params.module, kind: params.kind, switch: params.switch && chosen(switches, params.switch), search: params.search };
    const range = ranges.find(([value]) => value === params.hours)?.[0];
    offer(onSwitch, [["", "All switches"], ...options(switches)], filter.switch);
    offer(hours, ranges, range);
    const since = range && new Date(Date.now() - Number(range) * 3600e3).toISOString();
    const list = await api.rejections(params.id ? { id: params.id } : { ...filter, since, before: params.before }, signal);
    offer(module, orAll("All modules", list.modules), params.module);
    offer(kind, orAll("All kinds", list.kinds), params.kind);

    const log = h("div", { class: "card", "data-key": "log" },
      h("div", { class: "rejection-line columns", "aria-hidden": "true" }, ["When", "Kind", "Conflict", "Change", "By", "Switch"].map((title) => h("span", "", title))),
      h("div", "", list.rejections.map((rejection, i) => entry(rejection, switches, i === 0))));
    if (params.id) {
      const all = h("a", { href: within("rejections") }, "Show all rejections");
      return list.total === 0 ? empty(`The log has no rejection ${params.id}`, all) : [notice("note", `This is rejection ${params.id} alone. `, all), log];
    }
    if (list.kinds.length === 0) {
      return empty("Nothing has been rejected", "A change that conflicts shows up here at once. To try one out without applying it, ", h("a", { href: href("plan") }, "plan it"), ".");
    }
    if (list.total === 0) return empty("No rejection matches", h("a", { href: href("rejections") }, "Clear the filters"));
    if (list.rejections.length === 0) return void turnTo({ before: list.last });
    return [
      section("Over time", `${count(list.total, "rejected change")}, per ${periodName(list.timeline.period_seconds)}`, chart(list.timeline)),
      log,
      pager({ offset: list.newer, shown: list.rejections.length, total: list.total },
        ["Newest", list.newer > 0 && { before: undefined }], ["Older →", !!list.next && { before: list.next }], ["Oldest", !!list.next && { before: list.last }]),
    ];
  },
};

/**
 * @param {Rejection} rejection
 * @param {Switch[]} switches
 * @param {boolean} open
 */
function entry(rejection, switches, open) {
  const [kind] = rejection.kinds; // The filter has found it, and the chart counts it.
  const first = rejection.findings.find((finding) => finding.kind === kind) ?? rejection.findings[0];
  const via = (/** @type {Finding} */ finding) => ({ rejection: rejection.id, finding: rejection.findings.indexOf(finding) });
  const rest = rejection.findings.filter((finding) => finding !== first);
  const { transactions } = rejection;
  const txn = transactions.find(({ name }) => first.sources.some((rule) => rule.name.startsWith(`${name}/`))) ?? transactions[0];
  return h("details", { class: "fold rejection", open, "data-key": rejection.id },
    h("summary", "rejection-line",
      h("time", { datetime: rejection.time }, h("span", "muted", `${day(rejection.time)} `), second(rejection.time)),
      kindLabel(kind),
      h("span", "message", first.message, rejection.errors > 1 && h("span", "muted", ` and ${count(rejection.errors - 1, "more error")}`)),
      h("span", "change", txn && [h("span", "name", txn.name), h("span", "muted", ` ${txn.module}`)], transactions.length > 1 && ` +${transactions.length - 1}`),
      h("span", "author", rejection.author),
      h("span", "where muted", describe(switches, rejection.switches))),
    h("div", "unfolded",
      evidence(first, via(first)),
      rest.length > 0 && h("div", "others", rest.map((finding) => foldedFinding(finding, switches, { via: via(finding) }))),
      more(rejection.errors - rejection.findings.length, "error"),
      h("p", "muted small", h("a", { class: "permalink", href: href("rejections", { id: rejection.id }) }, `Rejection ${rejection.id}`), `, at revision ${rejection.revision}.`,
        txn && [" The change was to ", joined(transactions.map(transactionChange)), "."])));
}
