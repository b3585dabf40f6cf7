// Words numbers and times.

/** @import { Rule } from "./types.js" */

const digits = new Intl.NumberFormat("en");
const clock = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const minutes = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const days = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {number} n */
export const number = (n) => digits.format(n);

/**
 * @param {number} n
 * @param {string} noun
 * @param {string} plural
 */
export const count = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(Math.floor(Math.log10(n || 1) / 3), units.length - 1);
  return `${(n / 1000 ** power).toFixed(power > 0 ? 1 : 0)} ${units[power]}`;
}

/** @param {string} time */
export const second = (time) => clock.format(new Date(time));

/** @param {string} time */
export const minute = (time) => minutes.format(new Date(time));

/** @param {string} time */
export const day = (time) => days.format(new Date(time));

/** @param {Rule} rule */
export const place = (rule) => (rule.line ? `${rule.file}:${rule.line}` : rule.file);

/**
 * @param {string | undefined} address
 * @param {number | undefined} port
 */
export const endpoint = (address, port) => (!port ? address : address?.includes(":") ? `[${address}]:${port}` : `${address}:${port}`);

/**
 * @param {string} text
 * @param {number} most
 */
export const brief = (text, most = 400) => (text.length > most ? `${text.slice(0, most).replace(/[\uD800-\uDBFF]$/, "")}…` : text);
