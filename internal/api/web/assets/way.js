// Draws the ways of a traced packet, and of its replies.

/** @import { Child, Step, Way } from "./types.js" */
import { h } from "./dom.js";
import { place } from "./format.js";
import { badge, more, ruleText } from "./parts.js";

const maxWays = 24;

/** @typedef {(step: Step, rule: string) => Child} Naming */

/**
 * @param {{packet: string, ways: Way[]}} traced
 * @param {Naming} name shows the name of a step's rule
 * @returns {Child}
 */
export function drawing({ packet: entered, ways }, name) {
  const shared = sharedSteps(ways);
  const stops = (/** @type {Way} */ way, /** @type {number} */ from, /** @type {number} */ to) =>
    way.steps.slice(from, to).map((step, i) => stop(step, way.steps[from + i - 1], name));
  const start = [h("li", "stop terminal", h("strong", "", "Enters"), h("code", "", entered)), stops(ways[0], 0, shared)];
  if (ways.length === 1) return [h("ol", "rail", start, end(ways[0], entered)), reply(ways[0], name)];
  return [
    h("ol", "rail", start, h("li", "stop terminal", h("strong", "", `Parts into ${ways.length} ways`))),
    h("div", "ways", ways.slice(0, maxWays).map((way, i) =>
      h("div", { "data-key": i + 1 }, h("h3", "muted", `Way ${i + 1}`), h("ol", "rail", stops(way, shared, way.steps.length), end(way, entered)), reply(way, name)))),
    more(ways.length - maxWays, "way"),
  ];
}

/**
 * Counts the steps before several ways part.
 * @param {Way[]} ways
 */
function sharedSteps([first, ...rest]) {
  const parting = first.steps.findIndex((step, i) => rest.some((way) => JSON.stringify(way.steps[i]) !== JSON.stringify(step)));
  return parting < 0 ? first.steps.length : parting;
}

/**
 * @param {Step} step
 * @param {Step | undefined} previous
 * @param {Naming} name
 * @returns {Child}
 */
function stop(step, previous, name) {
  const { rule } = step;
  const parts = step.datapath || step.table !== undefined ? [step.datapath, step.pipeline, step.table, step.stage_name] : [step.pipeline, "stage", step.stage];
  const stage = parts.filter((part) => part !== undefined).join(" ");
  return [
    step.switch && step.switch !== previous?.switch && h("li", "stop hop", badge(`switch ${step.switch}`, "note")),
    h("li", `stop step ${rule ? "" : "missed"}`,
      h("div", "", h("span", "name", step.transaction), h("span", "muted small", ` ${stage}`)),
      h("div", "",
        rule ? [h("p", "", name(step, rule.name), h("span", "muted small", ` ${place(rule)}`)), ruleText(rule)] : h("p", "muted", "No rule matches"),
        step.edits && h("p", "edits", step.edits.map((edit) => h("code", "", h("mark", "", edit)))),
        step.note && h("p", "muted small", step.note),
        step.finding && h("p", "remark error", step.finding))),
  ];
}

/** @param {Way} way */
function outcome(way) {
  /** @type {Record<string, string>} */
  const words = { drop: "Dropped", output: `Output to ${way.port}`, flood: "Flooded", controller: "Sent to the controller" };
  return `${way.refusal ? "Refused. The answer: " : ""}${words[way.end] ?? way.end}${way.switch ? ` on switch ${way.switch}` : ""}${way.reason ? `: ${way.reason}` : ""}`;
}

/**
 * @param {Way} way
 * @param {string} entered
 */
const end = (way, entered) =>
  h("li", `stop terminal end ${way.end === "drop" || way.refusal ? "error" : "ok"}`, h("strong", "", outcome(way)), way.packet && way.packet !== entered && h("code", "", way.packet));

/**
 * A reply is folded, unless it is what goes wrong.
 * @param {Way} request
 * @param {Naming} name
 */
const reply = ({ reply }, name) => !!reply?.ways.length &&
  h("details", { class: "fold reply", "data-key": "reply", open: reply.ways.some((way) => way.steps.some((step) => step.finding)) },
    h("summary", "", h("strong", "", "The reply"), h("span", "muted", ` ${[...new Set(reply.ways.map(outcome))].join("; ")}`)),
    drawing(reply, name));
