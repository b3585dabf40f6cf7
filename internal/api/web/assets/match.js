// Takes the text of a match apart, to line two rules up field by field.

/** @typedef {{field: string, text: string}} Term */

// These predicates are tests of a field that they do not name.
/** @type {Record<string, string>} */
const predicateFields = {
  ip: "eth.type", ip4: "eth.type", ip6: "eth.type", arp: "eth.type", rarp: "eth.type",
  tcp: "ip.proto", udp: "ip.proto", sctp: "ip.proto", icmp: "ip.proto", icmp4: "ip.proto", icmp6: "ip.proto", igmp: "ip.proto",
  "eth.bcast": "eth.dst", "eth.mcast": "eth.dst", "ip4.mcast": "ip4.dst", "ip6.mcast": "ip6.dst",
  "vlan.vid": "vlan.tci", "vlan.pcp": "vlan.tci", "vlan.present": "vlan.tci",
};

const strings = /"(?:[^"\\]|\\.)*"/g;

/**
 * Returns the fields that some text names. Strings, sets by name and addresses hold none.
 * @param {string} text
 */
export function fieldsIn(text) {
  const words = text.replace(strings, "").match(/[\w.:$@]+/g) ?? [];
  const names = words.filter((word) => /^[a-z][\w.]*$/.test(word));
  return [...new Set(names.map((name) => (Object.hasOwn(predicateFields, name) ? predicateFields[name] : name)))];
}

/**
 * Splits a match at its outermost "&&". A term of several fields is listed under all of them together.
 * @param {string} match
 * @returns {Term[]}
 */
export function terms(match) {
  const texts = [];
  let depth = 0, start = 0;
  for (const { 0: token, index } of match.matchAll(new RegExp(`${strings.source}|&&|[()]`, "g"))) {
    if (token === "(") depth++;
    if (token === ")") depth--;
    if (token === "&&" && depth === 0) {
      texts.push(match.slice(start, index));
      start = index + token.length;
    }
  }
  texts.push(match.slice(start));
  return texts.map((text) => ({ field: fieldsIn(text).join(", "), text: text.trim() })).filter((term) => term.text && term.text !== "1");
}
