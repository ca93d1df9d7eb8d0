// The page's data, and what every part of the script shares. The parts are joined in one module.

/**
 * @typedef {{first: number, last: number}} Lines
 * @typedef {{path: string, lines?: Lines, state: string, was?: string, change?: string[]}} Anchor
 * @typedef {{id: string, kind: string, summary: string, labels: string[], details: [string, string][],
 *   anchors: Anchor[], confirmations: [string, string[]][], current: boolean, stale: boolean, conflict: boolean}} Card
 * @typedef {{o?: number, n?: number, t: [string, string][], u?: boolean, w?: [number, number][]}} Row
 * @typedef {{path: string, change: string, from: ?string, omitted: ?string, facts: string[], unexplained: boolean,
 *   generated: boolean, digest: string, rows: Row[]}} Source
 * @typedef {{title: string, folded: boolean, cards: Card[]}} Group
 * @typedef {Record<string, string | undefined>} Where
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{title: string, subtitle: string, groups: Group[], files: Source[], packet: ?string}} */
const page = JSON.parse(byId("data").textContent);
const cards = page.groups.flatMap((group) => group.cards);
const cardsById = new Map(cards.map((card) => [card.id, card]));
const filesByPath = new Map(page.files.map((file) => [file.path, file]));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {...(Node | string | false | null | undefined)} children
 */
function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  for (const child of children) if (child) element.append(...(typeof child === "string" ? visible(child) : [child]));
  return element;
}

/**
 * A text in which each character that would reorder its line is spelt out.
 * @param {string} text
 * @returns {(string | Node)[]}
 */
function visible(text) {
  return text.split(/([\u202a-\u202e\u2066-\u2069\u200e\u200f\u061c])/).map((part, index) => {
    if (index % 2 === 0) return part;
    const name = `U+${part.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
    return make("span", { className: "badge bad", title: "This character changes the direction of text" }, name);
  });
}

/**
 * What is kept in the browser under a key. A browser may refuse a page from a file its storage.
 * @type {(key: string, value?: unknown) => any}
 */
function kept(key, value) {
  try {
    if (value !== undefined) localStorage.setItem(`lab-${key}`, JSON.stringify(value));
    return JSON.parse(localStorage.getItem(`lab-${key}`) ?? "null");
  } catch {
    return value ?? null;
  }
}

/**
 * Whether a text has all the words of a filter, in any letter case and with or without accents.
 * @type {(text: string, filter: string) => boolean}
 */
function hasWords(text, filter) {
  const [plain = "", words = ""] = [text, filter].map((each) =>
    each.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase(),
  );
  return words.split(/\s+/).every((word) => plain.includes(word));
}

/** @type {(changes: object) => void} */
const remember = (changes) => history.replaceState({ ...history.state, ...changes }, "");

/** @type {(text: string, tone?: string) => HTMLElement} */
const badge = (text, tone = "") => make("span", { className: `badge ${tone}` }, text);

/** @type {(count: number, noun: string) => string} */
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Row} row */
const isChanged = (row) => !row.o || !row.n;

/** @param {Anchor} anchor */
const isStale = (anchor) => anchor.state === "changed" || anchor.state === "removed";

/**
 * Where the reader is. It all lives in the address, so that back and forward work: `card`, then `file`,
 * `lines`, `row` and `whole`, and the same four with a 2 for the pane on the right.
 * @returns {Where}
 */
const where = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {Where} changes */
function address(changes) {
  const parts = new URLSearchParams();
  for (const [key, value] of Object.entries({ ...where(), ...changes })) if (value) parts.set(key, value);
  return `#${parts}`;
}

/** @type {(path: string, lines?: Lines, side?: string) => Where} */
const opening = (path, lines, side = "") => ({
  [`file${side}`]: path,
  [`lines${side}`]: lines && `${lines.first}-${lines.last}`,
  [`row${side}`]: undefined,
});

/**
 * A link to a place on this page. With Shift, its file opens on the right.
 * @param {(side: string) => Where} target
 * @param {string} className
 * @param {...(Node | string | false)} children
 */
function link(target, className, ...children) {
  const element = make("a", { href: address(target("")), className }, ...children);
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go(target(event.shiftKey ? "2" : ""));
  });
  return element;
}
