// The documents that were last planned. They stay out of the address: they may be long, and private.

/** @import { Report } from "./types.js" */

/** @type {{text: string, report?: Report}} */
export const planned = { text: "" };
