// Calls the controller. Paths are relative, so that a proxy may add a prefix.

/** @import { Chain, Mistake, Params, RejectionList, Report, RuleList, Summary, Switch, Trace } from "./types.js" */
import { query } from "./route.js";

const tokenKey = "flowpact.token";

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
 * @param {RequestInit} init
 * @returns {Promise<Reply>}
 */
async function call(path, params, init) {
  const headers = { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json" };
  const silence = (/** @type {unknown} */ cause) => Promise.reject(new Silence("no answer", { cause }));
  const response = await fetch(`v1/${path}${query(params)}`, { ...init, headers, cache: "no-store" }).catch(silence);
  const body = await response.json().catch(silence);
  if (response.headers.get("Content-Type")?.startsWith("application/problem+json")) throw new Problem(body);
  if (!response.ok && response.status !== 409) throw new Silence(response.statusText);
  return body;
}

/** @type {(signal: AbortSignal) => Promise<Summary>} */
export const summary = (signal) => call("summary", {}, { signal });

/** @type {(signal: AbortSignal) => Promise<{switches: Switch[]}>} */
export const switches = (signal) => call("switches", {}, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<RejectionList>} */
export const rejections = (params, signal) => call("rejections", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<Chain>} */
export const chain = (params, signal) => call("chain", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<RuleList>} */
export const rules = (params, signal) => call("rules", params, { signal });

/** @type {(params: Params, signal: AbortSignal) => Promise<Trace>} */
export const trace = (params, signal) => call("trace", params, { signal });

/** @type {(content: string, signal: AbortSignal) => Promise<Report>} */
export const plan = (content, signal) =>
  call("changes", { dry_run: "true" }, { signal, method: "POST", body: JSON.stringify({ files: [{ name: "pasted", content }] }) });
