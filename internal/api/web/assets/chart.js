// Draws rejections over time, as bars stacked by kind.

/** @import { Timeline } from "./types.js" */
import { h, svg } from "./dom.js";
import { count, day, minute, number } from "./format.js";
import { kindLabel } from "./parts.js";

const ticks = 6;
const secondsInDay = 86400;

/** @param {Record<string, number>} kinds */
const sum = (kinds = {}) => Object.values(kinds).reduce((a, b) => a + b, 0);

/** @param {number} fraction */
const percent = (fraction) => `${(100 * fraction).toFixed(3)}%`;

/** @param {number} seconds */
export function periodName(seconds) {
  const [size, unit] = seconds >= secondsInDay ? [secondsInDay, "day"] : seconds >= 3600 ? [3600, "hour"] : seconds >= 60 ? [60, "minute"] : [1, "second"];
  return seconds === size ? unit : count(seconds / size, unit);
}

/** @param {Timeline} timeline */
export function chart({ periods, period_seconds: seconds }) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const [kind, n] of periods.flatMap((period) => Object.entries(period.kinds ?? {}))) totals.set(kind, (totals.get(kind) ?? 0) + n);
  const kinds = [...totals.keys()].sort();
  const peak = Math.max(...periods.map((period) => sum(period.kinds)));
  const top = Math.max(2, peak + (peak % 2)); // The middle line is at a whole number.
  const span = seconds * periods.length;
  const label = (/** @type {string} */ time) => (span <= secondsInDay ? minute(time) : span <= ticks * secondsInDay ? `${day(time)} ${minute(time)}` : day(time));

  const bars = periods.map(({ start, kinds: counts }, i) => {
    let below = 0;
    return counts && svg("g", {},
      svg("title", {}, `${day(start)} ${minute(start)}: ${Object.entries(counts).map(([kind, n]) => `${number(n)} ${kind}`).join(", ")}`),
      kinds.filter((kind) => counts[kind]).map((kind) => {
        below += counts[kind];
        return svg("rect", {
          "data-kind": kind, x: percent((i + 0.12) / periods.length), width: percent(0.76 / periods.length),
          y: percent(1 - below / top), height: percent(counts[kind] / top),
        });
      }));
  });
  const starts = Array.from({ length: ticks }, (_, i) => periods[Math.floor((i * periods.length) / ticks)].start);

  return h("div", "chart",
    h("div", { class: "y", "aria-hidden": "true" }, [top, top / 2, 0].map((n) => h("span", "", number(n)))),
    svg("svg", { role: "img", "aria-label": `Rejections over time: at most ${number(peak)} in one period` },
      ["0", "50%", "100%"].map((y) => svg("line", { x1: 0, x2: "100%", y1: y, y2: y })), bars),
    h("div", { class: "x", "aria-hidden": "true" }, starts.map((start) => h("span", "", label(start)))),
    h("ul", "legend", kinds.map((kind) => h("li", "", kindLabel(kind), h("strong", "", number(totals.get(kind) ?? 0))))));
}
