/** @import { LiveRule, View } from "../types.js" */
import * as api from "../api.js";
import { field, filters, follow, offer, searchBox, select } from "../controls.js";
import { h, joined } from "../dom.js";
import { brief, bytes, count, number, place, second } from "../format.js";
import { badge, empty, pager, ruleLinks, section } from "../parts.js";
import { href } from "../route.js";
import { chosen, options } from "../switches.js";

const pageSize = 50;
const search = searchBox("Name, address, port, action…");
const [switchSelect, transaction, only] = ["switch", "transaction", "only"].map(select);

/** @type {[string, string][]} */
const classes = [["", "All rules"], ["never-hit", "Never hit"], ["shared", "Shared"], ["flagged", "With a warning or error"]];

/** @type {View} */
export const rules = {
  title: "Rules",
  purpose: "What a switch runs, with the traffic that has hit it.",
  controls: filters(field("Search", search), field("Switch", switchSelect), field("Transaction", transaction), field("Show", only)),
  live: true,
  refreshSeconds: 2,

  async render({ params, switches, signal }) {
    const onSwitch = chosen(switches, params.switch);
    const offset = Math.max(0, Number.parseInt(params.offset ?? "", 10) || 0);
    follow(search, params.search);
    offer(switchSelect, options(switches), onSwitch);
    offer(only, classes, params.only);
    const chain = await api.chain({ switch: onSwitch }, signal);
    offer(transaction, ["", ...chain.transactions.map((txn) => txn.name)].map((name) => [name, name || "All transactions"]), params.transaction);
    const page = await api.rules({ switch: onSwitch, transaction: params.transaction, search: params.search, only: params.only, offset, limit: pageSize }, signal);

    if (chain.transactions.length === 0) return empty("There are no rules", "Add some with ", h("code", "", "flowpact apply"), ".");
    if (page.rules.length === 0) return empty("No rule matches", h("a", { href: href("rules", { switch: onSwitch }) }, "Clear the filters"));
    const end = offset + page.rules.length;
    const at = (/** @type {number} */ first) => href("rules", { ...params, offset: first > 0 ? first : undefined });
    return [
      section("Rules", `${count(page.total, "rule")}, ${page.counted ? `counted at ${second(page.counted)}` : "without counters: no connected switch runs them"}`,
        h("table", "grid rules",
          h("thead", "", h("tr", "", ["Rule", "Match and actions", "State"].map((title) => h("th", "", title)), ["Flows", "Hits"].map((title) => h("th", "figure", title)))),
          h("tbody", "", page.rules.map((live) => row(live, onSwitch, !!page.counted))))),
      pager(`${number(offset + 1)}–${number(end)} of ${number(page.total)}`,
        { label: "← Previous", href: offset > 0 && at(offset - pageSize) },
        { label: "Next →", href: end < page.total && at(end) }),
    ];
  },
};

/**
 * @param {LiveRule} live
 * @param {string | undefined} onSwitch
 * @param {boolean} counted
 */
function row(live, onSwitch, counted) {
  const { rule } = live;
  return h("tr", { "data-key": rule.name, class: rule.quiet && "muted" },
    h("td", "", h("span", "name", rule.name), h("p", "muted small", joined([place(rule), rule.pipeline === "egress" && "egress", !!rule.stage && `stage ${rule.stage}`, rule.quiet && "plumbing"], " · "))),
    h("td", "", h("code", "", brief(rule.match ?? "")), h("code", "does", brief(rule.actions ?? "")),
      live.findings?.map((finding) => h("p", `remark ${finding.severity}`, `${finding.severity}: ${finding.message}`))),
    h("td", "",
      h("p", "badges",
        live.state !== "installed" && badge(live.state, live.state === "dormant" ? "warning" : "note"),
        live.references > 1 && badge(count(live.references, "reference"), "note"),
        live.never_hit && badge("never hit"),
        live.packets > 0 && badge("in use", "ok")),
      live.served_by && h("p", "small", h("span", "muted", "by "), ruleLinks(live.served_by, onSwitch)),
      live.serves && h("p", "small", h("span", "muted", "serves "), ruleLinks(live.serves, onSwitch, live.references - 1))),
    h("td", { class: "figure", "data-label": "flows" }, number(live.flows)),
    h("td", { class: "figure", "data-label": "hits" }, counted && live.flows > 0 ? [number(live.packets), live.bytes > 0 && h("p", "muted small", bytes(live.bytes))] : "–"));
}
