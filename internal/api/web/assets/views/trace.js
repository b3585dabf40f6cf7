/** @import { Child, Step, Trace, View, Way } from "../types.js" */
import * as api from "../api.js";
import { field, follow, offer, select, values } from "../controls.js";
import { h } from "../dom.js";
import { witnessLink } from "../finding.js";
import { brief, count, place } from "../format.js";
import { badge, empty, more, notice, ruleLink, section } from "../parts.js";
import { show } from "../route.js";
import { chosen, options } from "../switches.js";

const maxWays = 24;
const example = "ip4.src == 10.0.0.1 && ip4.dst == 10.0.9.9 && tcp.dst == 80";

const packet = h("input", { name: "packet", class: "code", placeholder: example, required: true, autocomplete: "off", spellcheck: "false", "aria-keyshortcuts": "/" });
const switchSelect = select("switch");
const form = h("form", "filters", field("Packet", packet), field("Entering switch", switchSelect), h("button", "primary", "Trace"));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  show(values(form), "push");
});
switchSelect.addEventListener("change", () => show(values(form), "push"));

/** @type {View} */
export const trace = {
  title: "Trace",
  purpose: "A packet's way through the live chain. A rejected change is no part of it.",
  controls: form,
  live: true,

  async render({ params, switches, signal }) {
    const onSwitch = chosen(switches, params.switch);
    follow(packet, params.packet);
    offer(switchSelect, options(switches), onSwitch);
    if (!params.packet) {
      return empty("Type a packet, or click a witness", "Write it as a match; nothing is sent. For example:", h("br"), witnessLink(example, onSwitch));
    }
    const traced = await api.trace({ packet: params.packet, switch: onSwitch }, signal);
    return [
      traced.hint && notice("warning", h("p", "", "A field that is left out is zero. With more given, the packet meets ", ruleLink(traced.hint.rule, onSwitch), " and is not dropped:"),
        witnessLink(traced.hint.packet, onSwitch)),
      section("The way", traced.ways.length > 1 && count(traced.ways.length, "way"), drawing(traced, onSwitch)),
    ];
  },
};

/**
 * Counts the steps before several ways part.
 * @param {Way[]} ways
 */
function sharedSteps([first, ...rest]) {
  const parting = first.steps.findIndex((step, i) => rest.some((way) => JSON.stringify(way.steps[i]) !== JSON.stringify(step)));
  return parting < 0 ? first.steps.length : parting;
}

/**
 * @param {Trace} traced
 * @param {string | undefined} onSwitch
 */
function drawing({ packet: entered, ways }, onSwitch) {
  const shared = sharedSteps(ways);
  const stops = (/** @type {Way} */ way, /** @type {number} */ from, /** @type {number} */ to) =>
    way.steps.slice(from, to).map((step, i) => stop(step, way.steps[from + i - 1], onSwitch));
  const start = [h("li", "stop terminal", h("strong", "", "Enters"), h("code", "", entered)), stops(ways[0], 0, shared)];
  if (ways.length === 1) return h("ol", "rail", start, end(ways[0], entered));
  return [
    h("ol", "rail", start, h("li", "stop terminal", h("strong", "", `Parts into ${ways.length} ways`))),
    h("div", "ways", ways.slice(0, maxWays).map((way, i) =>
      h("div", "", h("h3", "muted", `Way ${i + 1}`), h("ol", "rail", stops(way, shared, way.steps.length), end(way, entered))))),
    more(ways.length - maxWays, "way"),
  ];
}

/**
 * @param {Step} step
 * @param {Step | undefined} previous
 * @param {string | undefined} onSwitch
 * @returns {Child}
 */
function stop(step, previous, onSwitch) {
  const { rule } = step;
  const parts = step.datapath || step.table !== undefined ? [step.datapath, step.pipeline, step.table, step.stage_name] : [step.pipeline, "stage", step.stage];
  const stage = parts.filter((part) => part !== undefined).join(" ");
  return [
    step.switch && step.switch !== previous?.switch && h("li", "stop hop", badge(`switch ${step.switch}`, "note")),
    h("li", `stop step ${rule ? "" : "missed"}`,
      h("div", "", h("span", "name", step.transaction), h("span", "muted small", ` ${stage}`)),
      h("div", "",
        rule ? [
          h("p", "", ruleLink(rule.name, step.switch ?? onSwitch), h("span", "muted small", ` ${place(rule)}`)),
          h("code", "", brief(rule.match ?? "")), h("code", "does", brief(rule.actions ?? "")),
        ] : h("p", "muted", "No rule matches"),
        step.edits && h("p", "edits", step.edits.map((edit) => h("code", "", h("mark", "", edit)))),
        step.note && h("p", "muted small", step.note))),
  ];
}

/**
 * @param {Way} way
 * @param {string} entered
 */
function end(way, entered) {
  /** @type {Record<string, string>} */
  const words = { drop: "Dropped", output: `Output to ${way.port}`, flood: "Flooded", controller: "Sent to the controller" };
  return h("li", `stop terminal end ${way.end === "drop" ? "error" : "ok"}`,
    h("strong", "", words[way.end] ?? way.end, way.switch && ` on switch ${way.switch}`, way.reason && `: ${way.reason}`),
    way.packet && way.packet !== entered && h("code", "", way.packet));
}
