/** @import { Child, Finding, Trace, View, Visit } from "../types.js" */
import * as api from "../api.js";
import { field, offer, select, values } from "../controls.js";
import { h } from "../dom.js";
import { foldedFinding, witnessLink } from "../finding.js";
import { count } from "../format.js";
import { empty, notice, ruleLink, section } from "../parts.js";
import { planned } from "../planned.js";
import { current, href, show, within } from "../route.js";
import { chosen, find, oneOf, options } from "../switches.js";
import { drawing } from "../way.js";

const example = "ip4.src == 10.0.0.1 && ip4.dst == 10.0.9.9 && tcp.dst == 80";

const packet = h("input", { name: "packet", class: "code", placeholder: example, required: true, autocomplete: "off", spellcheck: "false", "aria-keyshortcuts": "/" });
const switchSelect = select("switch");
const form = h("form", "filters", field("Packet", packet), field("Entering switch", switchSelect), h("button", "primary", "Trace"));
// A plan is at hand for any packet. Of a rejected change, only the ways of its witnesses are kept.
const submit = () => show({ ...values(form), planned: current().params.planned }, "push");
form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
switchSelect.addEventListener("change", submit);

/** @type {View} */
export const trace = {
  title: "Trace",
  purpose: "A packet's way through the chain, and that of its reply.",
  controls: form,
  live: true,

  render(visit) {
    const { params, switches } = visit;
    const onSwitch = chosen(switches, params.switch);
    offer(switchSelect, options(switches), onSwitch);
    return (params.rejection ? throughRejection : params.planned ? throughPlan : throughLiveChain)(visit, onSwitch);
  },
};

/** @typedef {(visit: Visit, onSwitch: string | undefined) => Promise<Child>} Tracer */

/** @type {Tracer} */
async function throughLiveChain({ params, signal }, onSwitch) {
  if (!params.packet) {
    return empty("Type a packet, or click a witness", "Write it as a match; nothing is sent. For example:", h("br"), witnessLink(example, { switch: onSwitch }));
  }
  const traced = await api.trace({ packet: params.packet, switch: onSwitch }, signal);
  return [
    traced.hint && notice("warning", h("p", "", "A field that is left out is zero. With more given, the packet meets ", ruleLink(traced.hint.rule, onSwitch), " and is not dropped:"),
      witnessLink(traced.hint.packet, { switch: onSwitch })),
    section("The way through the live chain", traced.ways.length > 1 && count(traced.ways.length, "way"),
      drawing(traced, (step, rule) => ruleLink(rule, step.switch ?? onSwitch))),
  ];
}

/** @type {Tracer} */
async function throughRejection({ params, switches, signal }) {
  const [rejection] = (await api.rejections({ id: params.rejection }, signal)).rejections;
  const index = Number(params.finding ?? 0);
  const finding = rejection?.findings[index];
  if (!finding) return empty("The log no longer has this rejection", liveLink(params.packet, params.switch));
  const onSwitch = chosen(switches, finding.enters ?? oneOf(finding.switches) ?? params.switch);
  offer(switchSelect, options(switches), onSwitch);
  return [
    section("The finding", h("a", { href: within("rejections", { id: rejection.id }) }, `Rejection ${rejection.id}`), beside(finding, switches)),
    supposed("The way through the rejected change", rejection.traces?.[index], liveLink(finding.witness, find(switches, onSwitch ?? "")?.id)),
  ];
}

/** @type {Tracer} */
async function throughPlan({ params, switches, signal }, onSwitch) {
  const live = liveLink(params.packet, onSwitch);
  if (!planned.text) return empty("The plan is not in this tab", live);
  const report = await api.plan(planned.text, signal, { packet: params.packet, switch: onSwitch });
  const finding = report.findings.find(({ witness }) => witness === params.packet);
  return [
    finding && section("The finding", h("a", { href: within("plan") }, "The plan"), beside(finding, switches)),
    supposed("The way through the planned change", report.trace, live),
  ];
}

/** @type {(finding: Finding, switches: Visit["switches"]) => Child} */
const beside = ({ witness: _, ...finding }, switches) => foldedFinding(finding, switches, { open: true });

/** @type {(packet: string | undefined, onSwitch: string | undefined) => Child} */
const liveLink = (packet, onSwitch) => h("a", { href: href("trace", { packet, switch: onSwitch }) }, "Trace it through the live chain");

/**
 * Shows the way through a chain that does not run, whose rules have no page.
 * @param {string} title
 * @param {Trace | undefined} traced
 * @param {Child} aside
 */
const supposed = (title, traced, aside) =>
  section(title, aside, traced?.ways.length ? drawing(traced, (_, rule) => h("span", "name", rule)) : h("p", "more muted", "This way was not kept."));
