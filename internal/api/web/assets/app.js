// Signs in, and keeps the page up to date.

/** @import { Summary } from "./types.js" */
import * as api from "./api.js";
import { byId, h, patch } from "./dom.js";
import { count } from "./format.js";
import { badge } from "./parts.js";
import { href } from "./route.js";
import { maxRestMs, restFactor, Stage } from "./stage.js";
import { awaited } from "./switches.js";
import { offerThemes } from "./theme.js";

const pollMs = 1000;

const tokenBox = /** @type {HTMLInputElement} */ (byId("token"));
const stage = new Stage(fail);
let signedIn = false;
let lastSummary = "";
let nextPoll = 0;

/** @param {boolean} value */
function setSignedIn(value) {
  signedIn = value;
  for (const id of ["tabs", "sign-out", "main", "health"]) byId(id).hidden = !value;
  byId("sign-in").hidden = value;
}

/** @param {string} reason */
function askForToken(reason) {
  api.token.forget();
  setSignedIn(false);
  byId("outage").hidden = true;
  byId("sign-in-problem").textContent = reason;
  tokenBox.focus();
}

/** @param {unknown} error */
function fail(error) {
  if (error instanceof api.Problem && error.status === 401) {
    askForToken(`The controller says: ${error.message}.`);
    return;
  }
  if (!(error instanceof api.Problem || error instanceof api.Silence)) {
    reportError(error);
    return;
  }
  const reason = error instanceof api.Problem ? `The controller says: ${error.message}.` : "No answer from the controller.";
  patch(byId("outage"), `${reason} What you see may be out of date. Trying again…`);
  byId("outage").hidden = false;
  patch(byId("health"), badge("offline", "error"));
  lastSummary = "";
}

/** @param {Summary} summary */
function health({ revision, switches, connected, behind, unadopted, errors, trials = 0, error_on: errorOn }) {
  const link = (/** @type {string} */ text, /** @type {string} */ tone, to = href("chain")) => h("a", { href: to }, badge(text, tone));
  return [
    errors > 0 && link(count(errors, "standing error"), "error", href("rules", { only: "flagged", switch: errorOn })),
    trials > 0 && h("span", { title: 'It is undone unless "flowpact confirm" comes in time.' }, badge(`${count(trials, "change")} on trial`, "warning")),
    unadopted > 0 && link(`${unadopted} to adopt`, "warning"),
    behind > 0 && link(`${behind} behind`, "warning"),
    link(switches === 0 ? "no switch" : `${connected} of ${count(switches, "switch", "switches")}`, connected > 0 && connected === switches ? "ok" : "warning"),
    h("span", "muted small", `revision ${revision}`),
  ];
}

// The summary is cheap, and tells when to ask for more. A hidden tab asks for nothing.
async function poll() {
  clearTimeout(nextPoll);
  if (!api.token.get() || document.hidden) return;
  const started = performance.now();
  let restMs = 0;
  try {
    const summary = await api.summary();
    const changed = JSON.stringify(summary) !== lastSummary;
    if (changed || stage.switches.some((sw) => sw.connected && (!sw.in_sync || sw.missing_ports))) {
      const list = await api.switches();
      stage.switches = [...list.switches, ...(list.unknown_switches ?? []).map(awaited)];
    }
    stage.revision = summary.revision;
    lastSummary = JSON.stringify(summary);
    byId("outage").hidden = true;
    patch(byId("health"), health(summary));
    setSignedIn(true);
    void stage.refresh(changed);
    restMs = Math.min(maxRestMs, restFactor * (performance.now() - started));
  } catch (error) {
    stage.giveUp();
    fail(error);
  }
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, Math.max(pollMs, restMs));
}

/** @param {SubmitEvent} event */
function signIn(event) {
  event.preventDefault();
  const token = tokenBox.value.trim();
  if (!/^[!-~]+$/.test(token)) {
    askForToken("That is no token: it has a space, or a character outside ASCII.");
    return;
  }
  api.token.set(token);
  tokenBox.value = lastSummary = "";
  tokenBox.blur(); // Once hidden, it would still swallow keys.
  void poll();
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const { target, key } = event;
  if (!signedIn || event.ctrlKey || event.metaKey || event.altKey || !(target instanceof HTMLElement)) return;
  if (target.matches("input, textarea, select")) {
    if (key !== "Escape") return;
    event.preventDefault(); // It would empty a search box, and tell nobody.
    byId("title").focus({ preventScroll: true });
    return;
  }
  const element = /^[1-9/]$/.test(key) && document.querySelector(`[aria-keyshortcuts="${key}"]`);
  if (!(element instanceof HTMLElement)) return;
  event.preventDefault();
  if (element instanceof HTMLAnchorElement) element.click();
  else element.focus();
}

offerThemes(byId("theme"));
byId("sign-in").addEventListener("submit", signIn);
byId("sign-out").addEventListener("click", () => {
  api.token.forget();
  location.reload(); // Nothing that the token has fetched stays in the page.
});
addEventListener("hashchange", (event) => {
  if (signedIn) void stage.navigate();
  if (event.isTrusted) scrollTo(0, 0); // A link leads to the top of its page; a filter leaves the page where it is.
});
addEventListener("keydown", shortcut);
document.addEventListener("visibilitychange", poll);
if (api.token.get()) void poll();
else askForToken("");
