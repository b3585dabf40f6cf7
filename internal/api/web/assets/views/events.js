/** @import { Event, Switch, View } from "../types.js" */
import * as api from "../api.js";
import { field, filters, offer, orAll, select, textBox } from "../controls.js";
import { h } from "../dom.js";
import { count, day, endpoint, second } from "../format.js";
import { badge, empty, grid, notice, ruleLink, section } from "../parts.js";
import { href, within } from "../route.js";
import { chosen, describe, options } from "../switches.js";

const limit = 200;
const [switchSelect, verdict] = ["switch", "verdict"].map(select);

/** @type {Record<string, string>} */
const tones = { drop: "error", reject: "error", audit: "warning", pass: "ok", forward: "ok", note: "note" };

/** @type {View} */
export const events = {
  title: "Events",
  purpose: "Packets that met a rule which logs or audits, and the notes of modules.",
  controls: filters(field("Rule or transaction", textBox("rule", "fw/default", "/")), field("Address", textBox("address", "10.0.0.0/24")),
    field("Port", textBox("port", "22")), field("Verdict", verdict), field("Switch", switchSelect)),
  refreshSeconds: 1,

  async render({ params, switches, signal }) {
    const [rule, address, port] = [params.rule, params.address, params.port].map((text) => text?.trim());
    const filter = { rule, address, port, verdict: params.verdict, switch: params.switch && chosen(switches, params.switch) };
    offer(switchSelect, [["", "All switches"], ...options(switches)], filter.switch);
    offer(verdict, orAll("All verdicts", Object.keys(tones)), params.verdict);
    const list = await api.events({ ...filter, limit }, signal);
    return [
      list.metered > 0 && notice("warning", `${count(list.metered, "packet")} made no event, as the switches keep to a rate.`),
      list.events.length > 0
        ? section("Events", list.events.length === limit ? `the newest ${limit}` : count(list.events.length, "event"),
          grid("events", ["When", "Verdict", "Rule", "Packet", "Where"], list.events.toReversed().map((event) => row(event, switches))))
        : Object.values({ ...filter, switch: undefined }).some(Boolean)
          ? empty("No event matches", h("a", { href: within("events") }, "Clear the filters"))
          : empty("There are no events", "Give a rule ", h("code", "", "log: true"), ", or a document ", h("code", "", "mode: audit"), "."),
    ];
  },
};

/**
 * @param {Event} event
 * @param {Switch[]} switches
 */
const row = (event, switches) =>
  h("tr", { "data-key": event.id },
    h("td", "", h("time", { datetime: event.time }, h("span", "muted", `${day(event.time)} `), second(event.time))),
    h("td", "", badge(event.verdict, tones[event.verdict])),
    event.verdict === "note" ? [h("td", "", h("span", "name", event.rule)), h("td", "message", event.source && h("code", "", `${event.source} `), event.message), h("td")] : [
      h("td", "", ruleLink(event.rule, event.switch)),
      h("td", "", h("a", { href: href("trace", { packet: event.packet, switch: event.switch }), title: "Trace" },
        h("code", "", event.protocol, event.source && ` ${endpoint(event.source, event.source_port)} > ${endpoint(event.destination, event.destination_port)}`))),
      h("td", "muted", describe(switches, [event.switch]), event.in_port && `, from ${event.in_port}`, event.out_port && ` to ${event.out_port}`),
    ]);
