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
 * @property {Trace[]} [traces]
 */

/** @typedef {{period_seconds: number, periods: {start: string, kinds?: Record<string, number>}[]}} Timeline */
/** @typedef {{rejections: Rejection[], next?: number, newer: number, last?: number, total: number, timeline: Timeline, modules: string[], kinds: string[]}} RejectionList */

/** @typedef {{revision: number, last_rejection: number, switches: number, connected: number, behind: number, unadopted: number, errors: number, warnings: number, trials?: number, error_on?: string}} Summary */
/** @typedef {{id: string, description?: string, name?: string, connected: boolean, in_sync: boolean, reason?: string, foreign_flows?: number, missing_ports?: string[], awaited?: boolean}} Switch */

/** @typedef {{number: number, stage: number, pipeline?: string, logical_table?: number, flows: number, packets: number, hits: number, drops: number}} Table */
/** @typedef {{name: string, module: string, priority: number, rules: number, audit?: boolean, never_hit: number, errors: number, warnings: number, tables: Table[]}} ChainTransaction */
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
 * @property {string} [finding]
 * @property {string} [datapath]
 * @property {string} [pipeline]
 * @property {number} [table]
 * @property {string} [stage_name]
 */

/** @typedef {{steps: Step[], end: string, port?: string, reason?: string, refusal?: boolean, packet?: string, switch?: string, reply?: {packet: string, ways: Way[]}}} Way */
/** @typedef {{packet: string, ways: Way[], hint?: {packet: string, rule: string}}} Trace */

/** @typedef {{op: Op, before?: Rule, after?: Rule, served_by?: string[], stays_for?: string[], passes_to?: string[]}} RuleChange */
/** @typedef {{op: Op, before?: string, after?: string, owner?: string}} FlowChange */
/** @typedef {{service: string, before: boolean, after: boolean, gained?: string[], lost?: string[]}} ServiceChange */
/** @typedef {{events: number, dropped: (Event & {count: number})[], untraced?: number}} Enforced */
/** @typedef {{before: string, after: string, before_rule?: string, after_rule?: string, witness: string}} Shift */

/**
 * @typedef {object} Plan
 * @property {string[]} [switches]
 * @property {RuleChange[]} rules
 * @property {FlowChange[]} flows
 * @property {FlowChange[]} [groups]
 * @property {{added: number, changed: number, removed: number}} counts
 * @property {{shifts: Shift[], more?: boolean, undecided?: boolean}} traffic
 * @property {ServiceChange[]} [services]
 * @property {boolean} [more_services]
 */

/** @typedef {{name: string, edits: {op: Op, path: string, before?: string, after?: string}[], more?: number}} DocumentEdits */

/**
 * @typedef {object} Report
 * @property {boolean} accepted
 * @property {number} [revision]
 * @property {Finding[]} findings
 * @property {TransactionChange[]} [transactions]
 * @property {DocumentEdits[]} [documents]
 * @property {Plan[]} [plans]
 * @property {Enforced} [enforced]
 * @property {Trace} [trace]
 * @property {string[]} [unknown_switches]
 */

/** @typedef {{line?: number, column?: number, location?: string, message: string}} Mistake */

/**
 * @typedef {object} Event
 * @property {number} id
 * @property {string} time
 * @property {string} switch
 * @property {string} rule
 * @property {string} verdict
 * @property {string} [message]
 * @property {string} [in_port]
 * @property {string} [out_port]
 * @property {string} protocol
 * @property {string} source
 * @property {string} destination
 * @property {number} [source_port]
 * @property {number} [destination_port]
 * @property {string} packet
 */

/** @typedef {{events: Event[], metered: number}} EventList */

/** @typedef {{address: string, weight: number, health: "alive" | "dead" | "unchecked", packets: number}} Backend */
/** @typedef {{kind: string, rule: Rule, finding?: Finding, packets: number, backends?: Backend[]}} Pact */
/** @typedef {{counted?: string, pacts: Pact[], total: number}} PactList */

/** @typedef {{transaction: string, status?: string[], gauges?: Record<string, number>, counters?: Record<string, number>, sets?: Record<string, number>}} ModuleReport */

// What the page is made of.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

/** @typedef {Record<string, string | number | undefined>} Params */

/**
 * @typedef {object} Visit
 * @property {Record<string, string | undefined>} params the query of the address
 * @property {Switch[]} switches
 * @property {number} revision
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
