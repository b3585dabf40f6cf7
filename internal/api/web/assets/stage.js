// Shows the view that the address names.

/** @import { Switch, View } from "./types.js" */
import { Problem } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { refusal } from "./parts.js";
import { current, href } from "./route.js";
import { chain } from "./views/chain.js";
import { plan } from "./views/plan.js";
import { rejections } from "./views/rejections.js";
import { rules } from "./views/rules.js";
import { trace } from "./views/trace.js";

/** @type {Map<string, View>} */
const views = new Map(Object.entries({ rejections, chain, rules, trace, plan }));

/** After an answer, the page waits this many times as long as it took before it asks again by itself. */
export const restFactor = 3;
const maxRestMs = 15_000;

export class Stage {
  /** @type {Switch[]} */
  switches = [];
  /** @type {View | undefined} */
  #view;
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
    const view = views.get(current().view) ?? rejections;
    if (view !== this.#view) this.#enter(view);
    byId("output").setAttribute("aria-busy", "true");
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

  /** @param {View} view */
  #enter(view) {
    const first = !this.#view;
    this.#view = view;
    document.title = `${view.title} · flowpact`;
    patch(byId("tabs"), [...views].map(([name, each], i) =>
      h("a", { href: href(name), "aria-current": each === view && "page", "aria-keyshortcuts": i + 1 }, each.title)));
    byId("title").textContent = view.title;
    byId("purpose").textContent = view.purpose;
    byId("controls").replaceChildren(view.controls);
    byId("output").replaceChildren();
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
      content = await view.render({ params: current().params, switches: this.switches, signal });
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Problem && error.status !== 401) content = refusal(error);
      else this.#onError(error);
      this.#outdated = !(error instanceof Problem) || error.status >= 500; // Trying again may help.
    }
    if (signal.aborted) return;
    if (content !== undefined) patch(byId("output"), content);
    byId("output").removeAttribute("aria-busy");
    this.#rendering = undefined;
    this.#renderedAt = performance.now();
    this.#restMs = Math.min(restFactor * (this.#renderedAt - started), maxRestMs);
  }
}
