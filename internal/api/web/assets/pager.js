// Says where in a long list the reader is, and leads on.

/** @import { Params } from "./types.js" */
import { h } from "./dom.js";
import { number } from "./format.js";
import { current, href, show } from "./route.js";

export const pageSize = 50;

/**
 * @param {{offset: number, shown: number, total: number}} page
 * @param {[label: string, changes: Params | false][]} links each with what it changes in the address, if it leads anywhere
 */
export function pager({ offset, shown, total }, ...links) {
  const { view, params } = current();
  return h("nav", { class: "pager", "aria-label": "Pages" },
    h("span", "muted", `${number(offset + 1)}–${number(offset + shown)} of ${number(total)}`),
    shown < total && links.map(([label, changes]) =>
      h("a", { class: "button", href: changes && href(view, { ...params, ...changes }), "aria-disabled": !changes && "true" }, label)));
}

/**
 * Moves to another page in place of one that does not exist.
 * @param {Params} changes
 */
export const turnTo = (changes) => show({ ...current().params, ...changes }, "replace");

/** The page that the address asks for, in a list that is paged by offsets. */
export const askedPage = () => ({ offset: Math.max(0, Math.min(Number.parseInt(current().params.offset ?? "", 10) || 0, 2 ** 31)), limit: pageSize });

/** @param {number} offset */
const from = (offset) => ({ offset: offset > 0 ? offset : undefined });

/** @param {number} total */
export const lastPage = (total) => from(pageSize * Math.floor((total - 1) / pageSize));

/**
 * @param {number} shown
 * @param {number} total
 */
export function offsetPager(shown, total) {
  const { offset } = askedPage();
  const end = offset + shown;
  return pager({ offset, shown, total },
    ["First", offset > 0 && from(0)], ["← Previous", offset > 0 && from(offset - pageSize)], ["Next →", end < total && from(end)], ["Last", end < total && lastPage(total)]);
}
