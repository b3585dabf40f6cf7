/** @import { Backend, Pact, Switch, View } from "../types.js" */
import * as api from "../api.js";
import { field, filters, offer, orAll, searchBox, select } from "../controls.js";
import { h } from "../dom.js";
import { foldedFinding } from "../finding.js";
import { count, number, place } from "../format.js";
import { askedPage, lastPage, offsetPager, turnTo } from "../pager.js";
import { badge, counting, empty, grid, kindLabel, more, section, wholeText } from "../parts.js";
import { href } from "../route.js";
import { chosen, options } from "../switches.js";

const maxBackends = 12;
const [switchSelect, kind, troubled] = ["switch", "kind", "troubled"].map(select);

/** @type {View} */
export const services = {
  title: "Services",
  purpose: "What documents need from the whole chain, and whether they get it.",
  controls: filters(field("Search", searchBox("Name, address, port…")), field("Switch", switchSelect), field("Kind", kind), field("Show", troubled)),
  live: true,
  refreshSeconds: 2,

  async render({ params, switches, signal }) {
    const onSwitch = chosen(switches, params.switch);
    const filter = { search: params.search, kind: params.kind, troubled: params.troubled };
    offer(switchSelect, options(switches), onSwitch);
    offer(kind, orAll("All kinds", ["service", "expectation", "vital", "owns", "guard"]), params.kind);
    offer(troubled, [["", "All"], ["true", "In trouble"]], params.troubled);
    const { pacts, total, counted } = await api.pacts({ ...filter, switch: onSwitch, ...askedPage() }, signal);

    if (total === 0) {
      return Object.values(filter).some(Boolean)
        ? empty("Nothing matches", h("a", { href: href("services", { switch: onSwitch }) }, "Clear the filters"))
        : empty("There are no services or other pacts", "Balancers, forwardings, routers and expectations show up here.");
    }
    if (pacts.length === 0) return void turnTo(lastPage(total));
    return [
      section("Services and other pacts", `${count(total, "pact")}, ${counting(counted)}`,
        grid("pacts", ["Pact", "For", "State", "Backends"], pacts.map((pact) => rows(pact, switches, onSwitch, !!counted)))),
      offsetPager(pacts.length, total),
    ];
  },
};

/**
 * @param {Pact} pact
 * @param {Switch[]} switches
 * @param {string | undefined} onSwitch
 * @param {boolean} counted
 */
function rows({ kind, rule, finding, packets, backends = [] }, switches, onSwitch, counted) {
  const dead = backends.filter((backend) => backend.health === "dead");
  const isDown = dead.length > 0 && backends.every((backend) => backend.health === "dead" || backend.weight === 0);
  const key = `${kind} ${rule.name}`;
  return [
    h("tr", { "data-key": key },
      h("td", "", h("span", "name", rule.name), h("p", "muted small", kindLabel(kind), ` ${place(rule)}`)),
      h("td", "", wholeText(rule.match ?? "")),
      h("td", "",
        h("p", "badges",
          finding ? badge(finding.kind === "undecided" ? "undecided" : "broken", finding.severity) : badge("holds", "ok"),
          isDown ? badge("down", "error") : dead.length > 0 && badge(`${number(dead.length)} dead`, "warning")),
        counted && kind === "service" && h("p", "muted small", count(packets, "packet"))),
      h("td", "", h("ul", "", [...new Set([...dead, ...backends])].slice(0, maxBackends).map((backend) => backendLine(backend, counted))), more(backends.length - maxBackends, "backend"))),
    finding && h("tr", { class: "detail", "data-key": `${key} finding` }, h("td", { colspan: 4 }, foldedFinding(finding, switches, { via: { switch: onSwitch } }))),
  ];
}

/**
 * @param {Backend} backend
 * @param {boolean} counted
 */
const backendLine = ({ address, weight, health, packets }, counted) =>
  h("li", "backend", h("code", "", address), " ", health !== "unchecked" && badge(health, health === "dead" ? "error" : "ok"),
    h("span", "muted small", weight === 0 ? " draining" : weight > 1 && ` weight ${weight}`, counted && ` ${count(packets, "packet")}`));
