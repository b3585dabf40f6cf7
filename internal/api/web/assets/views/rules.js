/** @import { LiveRule, View } from "../types.js" */
import * as api from "../api.js";
import { field, filters, offer, orAll, searchBox, select } from "../controls.js";
import { h, joined } from "../dom.js";
import { bytes, count, number, place } from "../format.js";
import { askedPage, lastPage, offsetPager, turnTo } from "../pager.js";
import { badge, counting, empty, grid, notice, ruleLinks, ruleText, section } from "../parts.js";
import { href } from "../route.js";
import { chosen, options } from "../switches.js";

const [switchSelect, transaction, only, sort] = ["switch", "transaction", "only", "sort"].map(select);

/** @type {[string, string][]} */
const classes = [["", "All rules"], ["never-hit", "Never hit"], ["shared", "Shared"], ["flagged", "With a warning or error"]];

/** @type {View} */
export const rules = {
  title: "Rules",
  purpose: "What a switch runs, with the traffic that has hit it.",
  controls: filters(field("Search", searchBox("Name, address, port, action…")), field("Switch", switchSelect), field("Transaction", transaction), field("Show", only), field("Order", sort)),
  live: true,
  refreshSeconds: 2,

  async render({ params, switches, signal }) {
    const onSwitch = chosen(switches, params.switch);
    offer(switchSelect, options(switches), onSwitch);
    offer(only, classes, params.only);
    offer(sort, [["", "As in the chain"], ["hits", "Most hits first"]], params.sort);
    const chain = await api.chain({ switch: onSwitch }, signal);
    offer(transaction, orAll("All transactions", chain.transactions.map((txn) => txn.name)), params.transaction);
    const filter = { transaction: params.transaction, search: params.search, only: params.only, name: params.name, sort: params.sort };
    const { rules, total, counted } = await api.rules({ ...filter, switch: onSwitch, ...askedPage() }, signal);

    const all = (/** @type {string} */ label) => h("a", { href: href("rules", { switch: onSwitch }) }, label);
    if (chain.transactions.length === 0) return empty("There are no rules", "Add some with ", h("code", "", "flowpact apply"), ".");
    if (params.only === "never-hit" && !counted) return empty("Which rules were never hit is unknown", "No connected switch runs them, so there are no counters. ", all("Show all rules"));
    if (total === 0) return params.name ? empty(`This chain has no rule ${params.name}`, all("Show all rules")) : empty("No rule matches", all("Clear the filters"));
    if (rules.length === 0) return void turnTo(lastPage(total));
    return [
      params.name && notice("note", "This is ", h("span", "name", params.name), " alone. ", all("Show all rules")),
      section("Rules", `${count(total, "rule")}, ${counting(counted)}`,
        grid("rules", ["Rule", "Match and actions", "State", "Flows", "Hits"], rules.map((live) => row(live, onSwitch, !!counted)))),
      offsetPager(rules.length, total),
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
    h("td", "", ruleText(rule),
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
    h("td", { class: "figure", "data-label": "hits" }, live.flows === 0 ? "–" : counted ? [number(live.packets), live.bytes > 0 && h("p", "muted small", bytes(live.bytes))] : h("span", "muted", "unknown")));
}
