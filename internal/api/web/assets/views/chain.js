/** @import { Chain, ChainTransaction, Child, ModuleReport, RuleList, Switch, Table, View } from "../types.js" */
import * as api from "../api.js";
import { field, filters, offer, select } from "../controls.js";
import { h, svg } from "../dom.js";
import { foldedFinding } from "../finding.js";
import { count, number, second } from "../format.js";
import { badge, empty, more, notice, ruleLink, ruleLinks, section } from "../parts.js";
import { href } from "../route.js";
import { chosen, find, isAdopted, nameOf, options } from "../switches.js";

const sharedShown = 10;
const switchSelect = select("switch");

/** @type {View} */
export const chain = {
  title: "Chain",
  purpose: "A switch's transactions, in the order that packets meet them.",
  controls: filters(field("Switch", switchSelect)),
  live: true,
  refreshSeconds: 2,

  async render({ params, switches, signal }) {
    const onSwitch = chosen(switches, params.switch);
    offer(switchSelect, options(switches), onSwitch);
    const [chain, shared, modules] = await Promise.all([
      api.chain({ switch: onSwitch }, signal),
      api.rules({ switch: onSwitch, only: "shared", limit: sharedShown }, signal),
      api.modules(signal),
    ]);
    const trouble = h("div", "notices", troubles(find(switches, onSwitch ?? "")),
      switches.filter((sw) => !isAdopted(sw)).map((sw) => notice("warning", `${nameOf(sw)} runs no chain: ${sw.reason}.`)));
    if (chain.transactions.length === 0) {
      return [trouble, empty("The chain is empty", "A switch with no transaction drops every packet. Add one with ", h("code", "", "flowpact apply"), ".")];
    }
    return [
      trouble,
      totals(chain),
      section("Transactions", chain.counted && [legend(), h("time", { datetime: chain.counted }, `counted at ${second(chain.counted)}`)], drawing(chain, modules.items, onSwitch)),
      chain.findings.length > 0 && section("Standing findings", h("a", { href: href("rules", { switch: onSwitch, only: "flagged" }) }, "All flagged rules"),
        chain.findings.map((finding) => foldedFinding(finding, switches, { via: { switch: onSwitch } })), more(chain.more_findings ?? 0, "finding")),
      shared.total > 0 && sharing(shared, onSwitch),
    ];
  },
};

/** @param {Switch | undefined} sw */
function troubles(sw) {
  if (!sw || sw.awaited) return notice("warning", "No switch runs this chain yet, so there is no traffic to show.");
  if (!sw.connected) return notice("warning", `${nameOf(sw)} is away. It gets this chain when it returns.`);
  return [
    !sw.in_sync && notice("warning", `${nameOf(sw)} does not hold this chain: ${sw.reason}.`),
    sw.missing_ports && notice("warning", `Rules name ports that ${nameOf(sw)} lacks, and output to them drops: ${sw.missing_ports.join(", ")}.`),
  ];
}

/** @param {Chain} chain */
function totals(chain) {
  const sum = (/** @type {(txn: ChainTransaction) => number} */ of) => chain.transactions.reduce((n, txn) => n + of(txn), 0);
  const total = (/** @type {string} */ label, /** @type {number | undefined} */ n) =>
    h("div", "card", h("dt", "muted", label), n === undefined ? h("dd", "muted", "unknown") : h("dd", "", number(n)));
  return h("dl", "totals",
    total("Rules", sum((txn) => txn.rules)),
    total("Flows", chain.flows),
    total("Flows saved", chain.flows_saved),
    total("Rules never hit", chain.counted ? sum((txn) => txn.never_hit) : undefined),
    total("Standing findings", sum((txn) => txn.errors + txn.warnings)));
}

const legend = () => [["hits", "hit a rule"], ["drops", "dropped"], ["misses", "hit none"]].map(([part, label]) => [h("span", `key ${part}`, label), " "]);

/**
 * @param {Chain} chain
 * @param {ModuleReport[]} reports
 * @param {string | undefined} onSwitch
 */
function drawing(chain, reports, onSwitch) {
  const busiest = Math.max(1, ...chain.transactions.flatMap((txn) => txn.tables.map((table) => table.packets)));
  const stop = (/** @type {ChainTransaction} */ txn) => {
    const link = (/** @type {Child} */ content, only = "") => h("a", { href: href("rules", { switch: onSwitch, transaction: txn.name, only }) }, content);
    return h("li", { class: "stop transaction", "data-key": txn.name },
      h("div", "",
        h("h3", "name", link(txn.name)),
        h("p", "muted small", `${txn.module} · priority ${txn.priority} · ${count(txn.rules, "rule")}`),
        h("p", "badges",
          txn.audit && badge("audit: drops nothing", "warning"),
          txn.errors > 0 && link(badge(count(txn.errors, "error"), "error"), "flagged"),
          txn.warnings > 0 && link(badge(count(txn.warnings, "warning"), "warning"), "flagged"),
          txn.never_hit > 0 && link(badge(`${number(txn.never_hit)} never hit`), "never-hit")),
        reports.filter((report) => report.transaction === txn.name).map(reportLines)),
      txn.tables.length === 0
        ? h("p", "muted", "Takes no table: none of its rules needs a flow of its own.")
        : h("ul", "tables", txn.tables.map((table) => tableLine(table, chain.counted ? busiest : 0))));
  };
  return h("ol", "rail",
    h("li", "stop terminal muted", "Packets enter"),
    chain.transactions.map(stop),
    h("li", "stop terminal muted", "What is left is dropped"));
}

/** @param {ModuleReport} report */
const reportLines = ({ status = [], gauges, counters, sets = {} }) =>
  h("ul", "report small",
    status.map((line) => h("li", "message", line)),
    Object.entries(sets).map(([name, members]) => h("li", "", h("code", "", `$${name}`), ` ${count(members, "member")}`)),
    Object.entries({ ...gauges, ...counters }).map(([name, value]) => h("li", "", h("code", "", name), ` ${number(value)}`)));

/**
 * @param {Table} table
 * @param {number} busiest is 0 without counters
 */
function tableLine(table, busiest) {
  const bar = (/** @type {string} */ part, /** @type {number} */ packets) => svg("rect", { class: part, height: "100%", width: `${(100 * packets) / busiest}%` });
  const traffic = `${count(table.packets, "packet")}: ${number(table.hits)} hit a rule, of which ${number(table.drops)} were dropped`;
  return h("li", "",
    h("span", "", `table ${table.number} `, h("span", "muted", table.pipeline ? `${table.pipeline} ${table.logical_table ?? (table.pipeline === "egress" ? `stage ${table.stage}` : "")}` : `stage ${table.stage}`)),
    h("span", "figure", count(table.flows, "flow")),
    busiest > 0 && [
      svg("svg", { class: "traffic", role: "img" }, svg("title", {}, traffic), bar("misses", table.packets), bar("hits", table.hits), bar("drops", table.drops)),
      h("span", "figure", count(table.packets, "packet")),
    ]);
}

/**
 * @param {RuleList} shared
 * @param {string | undefined} onSwitch
 */
function sharing(shared, onSwitch) {
  return section("Shared rules", h("a", { href: href("rules", { switch: onSwitch, only: "shared" }) }, shared.total > sharedShown ? `All ${number(shared.total)}` : "With their hits"),
    h("table", "grid",
      h("thead", "", h("tr", "", h("th", "", "The flows of"), h("th", "", "Also serve"), h("th", "figure", "References"))),
      h("tbody", "", shared.rules.map((live) =>
        h("tr", "", h("td", "", ruleLink(live.rule.name, onSwitch)),
          h("td", "", ruleLinks(live.serves ?? [], onSwitch, live.references - 1)),
          h("td", "figure", number(live.references)))))));
}
