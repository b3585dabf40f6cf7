// Calls the controller. Paths are relative, so that a proxy may add a prefix.

/** @import { Chain, EventList, Mistake, ModuleReport, PactList, Params, RejectionList, Report, RuleList, Summary, Switch, Trace } from "./types.js" */
import { query } from "./route.js";

const tokenKey = "flowpact.token";

// No request waits for good. Judging a large change takes longer than any query.
const patienceMs = { summary: 10_000, query: 30_000, plan: 300_000 };

/** A Problem is the controller's refusal of a request. */
export class Problem extends Error {
  /** @param {{status: number, detail: string, errors?: Mistake[]}} body */
  constructor(body) {
    super(body.detail);
    this.status = body.status;
    this.mistakes = body.errors ?? [];
  }
}

/** Silence is no answer, or one from something else, such as a proxy. */
export class Silence extends Error {}

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (/** @type {string} */ value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

/**
 * @template Reply
 * @param {string} path
 * @param {Params} params
 * @param {RequestInit & {signal: AbortSignal}} init
 * @returns {Promise<Reply>}
 */
async function call(path, params, init, timeoutMs = patienceMs.query) {
  const signal = AbortSignal.any([init.signal, AbortSignal.timeout(timeoutMs)]);
  const headers = { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json" };
  const silence = (/** @type {unknown} */ cause) => Promise.reject(new Silence("no answer", { cause }));
  const response = await fetch(`v1/${path}${query(params)}`, { ...init, signal, headers, cache: "no-store" }).catch(silence);
  const body = await response.json().catch(silence);
  if (response.headers.get("Content-Type")?.startsWith("application/problem+json")) throw new Problem(body);
  if (!response.ok && response.status !== 409) throw new Silence(response.statusText);
  return body;
}

const never = new AbortController().signal;

/** @type {() => Promise<Summary>} */
export const summary = () => call("summary", {}, { signal: never }, patienceMs.summary);

/** @type {() => Promise<{switches: Switch[], unknown_switches?: string[]}>} */
export const switches = () => call("switches", {}, { signal: never });

/** @type {(params: Params, signal: AbortSignal) => Promise<RejectionList>} */
export const rejections = (params, signal) => call("rejections", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<Chain>} */
export const chain = (params, signal) => call("chain", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<RuleList>} */
export const rules = (params, signal) => call("rules", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<Trace>} */
export const trace = (params, signal) => call("trace", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<EventList>} */
export const events = (params, signal) => call("events", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<PactList>} */
export const pacts = (params, signal) => call("pacts", params, { signal });

/** @type {(signal: AbortSignal) => Promise<{items: ModuleReport[]}>} */
export const modules = (signal) => call("modules", {}, { signal });

/** @type {(content: string, signal: AbortSignal, trace?: Params) => Promise<Report>} */
export const plan = (content, signal, trace) =>
  call("changes", { dry_run: "true" }, { signal, method: "POST", body: JSON.stringify({ files: [{ name: "pasted", content }], trace }) }, patienceMs.plan);
