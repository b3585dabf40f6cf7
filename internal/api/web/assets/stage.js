// Shows the view that the address names.

/** @import { Switch, View } from "./types.js" */
/** @import { Place } from "./place.js" */
import { Problem } from "./api.js";
import { follow } from "./controls.js";
import { byId, h, patch } from "./dom.js";
import { notice, refusal } from "./parts.js";
import { move, restore } from "./place.js";
import { current, within } from "./route.js";
import { chain } from "./views/chain.js";
import { events } from "./views/events.js";
import { plan } from "./views/plan.js";
import { rejections } from "./views/rejections.js";
import { rules } from "./views/rules.js";
import { services } from "./views/services.js";
import { trace } from "./views/trace.js";

/** @type {Map<string, View>} */
const views = new Map(Object.entries({ rejections, chain, rules, trace, plan, events, services }));

/** After an answer, the page waits this many times as long as it took before it asks again by itself. */
export const restFactor = 3;
export const maxRestMs = 15_000;

const output = byId("output");

export class Stage {
  /** @type {Switch[]} */
  switches = [];
  revision = 0;
  /** @type {View | undefined} */
  #view;
  /** @type {Place | undefined} where to go once the view has its content */
  #place;
  /** @type {AbortController | undefined} */
  #rendering;
  #renderedAt = 0;
  #restMs = 0;
  #outdated = false;
  #onError;

  /** @param {(error: unknown) => void} onError is told of what the view cannot show */
  constructor(onError) {
    this.#onError = onError;
  }

  /** Follows the address. */
  navigate() {
    const { view: name, params } = current();
    const view = views.get(name) ?? rejections;
    this.#place = move(output);
    if (view !== this.#view) this.#enter(view);
    patch(byId("tabs"), [...views].map(([name, each], i) =>
      h("a", { href: within(name), "aria-current": each === view && "page", "aria-keyshortcuts": i + 1 }, each.title)));
    follow(view.controls, params);
    output.setAttribute("aria-busy", "true");
    return this.#render(view);
  }

  /**
   * Renders again if that is due. A slow answer is left to arrive.
   * @param {boolean} changed says that the controller's state has
   */
  refresh(changed) {
    const view = this.#view;
    if (!view) return this.navigate();
    this.#outdated ||= changed && !!view.live;
    const age = performance.now() - this.#renderedAt;
    const due = this.#outdated || age >= 1000 * (view.refreshSeconds ?? Infinity);
    return due && age >= this.#restMs && !this.#rendering ? this.#render(view) : undefined;
  }

  /** Stops waiting for an answer, and asks again at the next refresh. What belongs to another address does not stay. */
  giveUp() {
    if (!this.#rendering) return;
    this.#rendering.abort();
    this.#rendering = undefined;
    this.#outdated = true;
    if (output.hasAttribute("aria-busy")) patch(output, notice("error", "This page could not be loaded."));
    output.removeAttribute("aria-busy");
  }

  /** @param {View} view */
  #enter(view) {
    const first = !this.#view;
    this.#view = view;
    document.title = `${view.title} · flowpact`;
    byId("title").textContent = view.title;
    byId("purpose").textContent = view.purpose;
    byId("controls").replaceChildren(view.controls);
    output.replaceChildren();
    if (!first) byId("title").focus();
  }

  /** @param {View} view */
  async #render(view) {
    this.#rendering?.abort();
    const { signal } = (this.#rendering = new AbortController());
    this.#outdated = false;
    const started = performance.now();
    let content;
    try {
      content = await view.render({ params: current().params, switches: this.switches, revision: this.revision, signal });
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem) || error.status === 401) {
        this.giveUp();
        this.#onError(error);
        return;
      }
      content = refusal(error);
      this.#outdated = error.status >= 500; // Trying again may help.
    }
    if (signal.aborted) return;
    patch(output, content);
    if (this.#place) restore(output, this.#place);
    output.removeAttribute("aria-busy");
    this.#rendering = this.#place = undefined;
    this.#renderedAt = performance.now();
    this.#restMs = Math.min(restFactor * (this.#renderedAt - started), maxRestMs);
  }
}
