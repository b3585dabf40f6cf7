// The API's JSON, as far as the dashboard reads it. /openapi.json describes each key.

/**
 * @typedef {object} Rule
 * @property {string} name
 * @property {string} [module]
 * @property {string} file
 * @property {number} line
 * @property {number} [transaction_priority]
 * @property {string} [pipeline]
 * @property {number} [stage]
 * @property {number} [priority]
 * @property {string} [match]
 * @property {string} [actions]
 * @property {boolean} [quiet]
 */

/**
 * @typedef {object} Finding
 * @property {"error" | "warning" | "note"} severity
 * @property {string} kind
 * @property {string} [relation]
 * @property {string} rule
 * @property {Rule[]} sources
 * @property {string[]} [fields]
 * @property {string} [witness]
 * @property {string} [enters]
 * @property {string} message
 * @property {string[]} [advice]
 * @property {string[]} [switches]
 */

/** @typedef {"added" | "changed" | "removed" | "unchanged"} Op */
/** @typedef {{op: Op, name: string, module: string, priority: number}} TransactionChange */

/**
 * @typedef {object} Rejection
 * @property {number} id
 * @property {string} time
 * @property {string} author
 * @property {number} revision
 * @property {TransactionChange[]} transactions
 * @property {string[]} kinds
 * @property {string[]} [switches]
 * @property {number} errors
 * @property {Finding[]} findings
 */

/** @typedef {{period_seconds: number, periods: {start: string, kinds?: Record<string, number>}[]}} Timeline */
/** @typedef {{rejections: Rejection[], next?: number, total: number, timeline: Timeline, modules: string[], kinds: string[]}} RejectionList */

/** @typedef {{revision: number, last_rejection: number, switches: number, connected: number, behind: number, unadopted: number, errors: number, warnings: number}} Summary */
/** @typedef {{id: string, description?: string, name?: string, connected: boolean, in_sync: boolean, reason?: string, foreign_flows?: number, missing_ports?: string[]}} Switch */

/** @typedef {{number: number, stage: number, pipeline?: string, logical_table?: number, flows: number, packets: number, hits: number, drops: number}} Table */
/** @typedef {{name: string, module: string, priority: number, rules: number, never_hit: number, errors: number, warnings: number, tables: Table[]}} ChainTransaction */
/** @typedef {{counted?: string, flows: number, flows_saved: number, transactions: ChainTransaction[], findings: Finding[], more_findings?: number}} Chain */

/**
 * @typedef {object} LiveRule
 * @property {Rule} rule
 * @property {string} state
 * @property {number} flows
 * @property {number} references
 * @property {string[]} [serves]
 * @property {string[]} [served_by]
 * @property {number} packets
 * @property {number} bytes
 * @property {boolean} [never_hit]
 * @property {Finding[]} [findings]
 */

/** @typedef {{counted?: string, rules: LiveRule[], total: number}} RuleList */

/**
 * @typedef {object} Step
 * @property {string} [switch]
 * @property {string} transaction
 * @property {number} stage
 * @property {Rule} [rule]
 * @property {string[]} [edits]
 * @property {string} [note]
 * @property {string} [datapath]
 * @property {string} [pipeline]
 * @property {number} [table]
 * @property {string} [stage_name]
 */

/** @typedef {{steps: Step[], end: string, port?: string, reason?: string, packet?: string, switch?: string}} Way */
/** @typedef {{packet: string, ways: Way[], hint?: {packet: string, rule: string}}} Trace */

/** @typedef {{op: Op, before?: Rule, after?: Rule, served_by?: string[], stays_for?: string[], passes_to?: string[]}} RuleChange */
/** @typedef {{op: Op, before?: string, after?: string, owner?: string}} FlowChange */
/** @typedef {{before: string, after: string, before_rule?: string, after_rule?: string, witness: string}} Shift */

/**
 * @typedef {object} Plan
 * @property {string[]} [switches]
 * @property {RuleChange[]} rules
 * @property {FlowChange[]} flows
 * @property {FlowChange[]} [groups]
 * @property {{added: number, changed: number, removed: number}} counts
 * @property {{shifts: Shift[], more?: boolean, undecided?: boolean}} traffic
 */

/** @typedef {{accepted: boolean, rules: number, findings: Finding[], transactions?: TransactionChange[], plans?: Plan[], unknown_switches?: string[]}} Report */
/** @typedef {{line?: number, column?: number, location?: string, message: string}} Mistake */

// What the page is made of.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

/** @typedef {Record<string, string | number | undefined>} Params */

/**
 * @typedef {object} Visit
 * @property {Record<string, string | undefined>} params the query of the address
 * @property {Switch[]} switches
 * @property {AbortSignal} signal
 */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {string} purpose
 * @property {HTMLElement} controls stay in place, so that typing is never disturbed
 * @property {(visit: Visit) => Promise<Child>} render returns elements without listeners, to be patched in
 * @property {boolean} [live] renders again when the controller's state changes
 * @property {number} [refreshSeconds] and also this often
 */

export {};
