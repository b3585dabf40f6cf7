// Remembers where the reader was in each entry of the history, so that Back leads to the same place.
// The browser cannot: it scrolls before the view has its content.

/** @typedef {{top: number, open: Set<string>}} Place */

/** @type {Map<string, Place>} */
const places = new Map();
let entry = "";

history.scrollRestoration = "manual";

/**
 * Names each part that opens by the keys of what holds it, which outlast a live update.
 * @param {Element} root
 * @returns {[HTMLDetailsElement, string][]}
 */
function folds(root) {
  /** @type {(element: Element | null) => string} */
  const path = (element) => (element && element !== root ? `${path(element.parentElement)}/${element.getAttribute("data-key") ?? ""}` : "");
  return [...root.querySelectorAll("details")].map((fold) => [fold, path(fold)]);
}

/**
 * Notes the place in the entry that has just been left, which root still shows. It returns that of the new entry, if the reader has been there.
 * @param {Element} root
 */
export function move(root) {
  if (entry && history.state === entry) return undefined; // Only its filters have changed.
  places.set(entry, { top: scrollY, open: new Set(folds(root).filter(([fold]) => fold.open).map(([, name]) => name)) });
  entry = history.state ?? `${performance.timeOrigin} ${places.size}`;
  history.replaceState(entry, "");
  return places.get(entry);
}

/**
 * @param {Element} root
 * @param {Place} place
 */
export function restore(root, place) {
  for (const [fold, name] of folds(root)) fold.open = place.open.has(name);
  scrollTo(0, place.top);
}
