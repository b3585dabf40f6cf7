/** @import { Rejection, Switch, View } from "../types.js" */
import * as api from "../api.js";
import { chart, periodName } from "../chart.js";
import { field, filters, follow, offer, searchBox, select } from "../controls.js";
import { h, joined } from "../dom.js";
import { evidence, foldedFinding } from "../finding.js";
import { count, day, number, second } from "../format.js";
import { empty, kindLabel, more, pager, section, transactionChange } from "../parts.js";
import { href } from "../route.js";
import { chosen, describe, options } from "../switches.js";

const search = searchBox("Rule, address, author…");
const [module, kind, onSwitch, hours] = ["module", "kind", "switch", "hours"].map(select);

/** @type {[string, string][]} */
const ranges = [["", "All time"], ["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"], ["720", "Last 30 days"]];

/** @type {(all: string, values: string[]) => [string, string][]} */
const orAll = (all, values) => ["", ...values].map((value) => [value, value || all]);

/** @type {View} */
export const rejections = {
  title: "Rejections",
  purpose: "Changes that were turned down, each with a packet that proves why.",
  controls: filters(field("Search", search), field("Module", module), field("Kind", kind), field("Switch", onSwitch), field("Time", hours)),
  live: true,
  refreshSeconds: 30,

  async render({ params, switches, signal }) {
    const filter = { module: params.module, kind: params.kind, switch: params.switch && chosen(switches, params.switch), search: params.search };
    const range = ranges.find(([value]) => value === params.hours)?.[0];
    follow(search, params.search);
    offer(onSwitch, [["", "All switches"], ...options(switches)], filter.switch);
    offer(hours, ranges, range);
    const since = range && new Date(Date.now() - Number(range) * 3600e3).toISOString();
    const list = await api.rejections({ ...filter, since, before: params.before }, signal);
    offer(module, orAll("All modules", list.modules), params.module);
    offer(kind, orAll("All kinds", list.kinds), params.kind);

    if (list.kinds.length === 0) {
      return empty("Nothing has been rejected", "A change that conflicts shows up here at once. To try one out without applying it, ", h("a", { href: href("plan") }, "plan it"), ".");
    }
    if (list.total === 0) return empty("No rejection matches", h("a", { href: href("rejections") }, "Clear the filters"));
    return [
      section("Over time", `${count(list.total, "rejected change")}, per ${periodName(list.timeline.period_seconds)}`, chart(list.timeline)),
      h("div", { class: "card", "data-key": "log" },
        h("div", { class: "rejection-line columns", "aria-hidden": "true" }, ["When", "Kind", "Conflict", "Change", "By", "Switch"].map((title) => h("span", "", title))),
        h("div", "", list.rejections.map((rejection, i) => entry(rejection, switches, params.kind, i === 0)))),
      pager(`${number(list.rejections.length)} of ${number(list.total)}`,
        { label: "← Newest", href: !!params.before && href("rejections", { ...params, before: undefined }) },
        { label: "Older →", href: !!list.next && href("rejections", { ...params, before: list.next }) }),
    ];
  },
};

/**
 * @param {Rejection} rejection
 * @param {Switch[]} switches
 * @param {string | undefined} wantedKind puts an error of that kind first
 * @param {boolean} open
 */
function entry(rejection, switches, wantedKind, open) {
  const first = rejection.findings.find((finding) => finding.kind === wantedKind) ?? rejection.findings[0];
  const rest = rejection.findings.filter((finding) => finding !== first);
  const { transactions } = rejection;
  const txn = transactions.find(({ name }) => first.sources.some((rule) => rule.name.startsWith(`${name}/`))) ?? transactions[0];
  return h("details", { class: "fold rejection", open, "data-key": rejection.id },
    h("summary", "rejection-line",
      h("time", { datetime: rejection.time }, h("span", "muted", `${day(rejection.time)} `), second(rejection.time)),
      kindLabel(first.kind),
      h("span", "message", first.message, rejection.errors > 1 && h("span", "muted", ` and ${count(rejection.errors - 1, "more error")}`)),
      h("span", "change", txn && [h("span", "name", txn.name), h("span", "muted", ` ${txn.module}`)], transactions.length > 1 && ` +${transactions.length - 1}`),
      h("span", "author", rejection.author),
      h("span", "where muted", describe(switches, rejection.switches))),
    h("div", "unfolded",
      evidence(first),
      rest.length > 0 && h("div", "others", rest.map((finding) => foldedFinding(finding, switches))),
      more(rejection.errors - rejection.findings.length, "error"),
      h("p", "muted small", `Rejection ${rejection.id}, at revision ${rejection.revision}.`,
        txn && [" The change was to ", joined(transactions.map(transactionChange)), "."])));
}
