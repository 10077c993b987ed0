// Builds elements. Strings become text nodes, so nothing that a target wrote is ever parsed as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...(Child | Child[])} children
 */
export function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** @param {string} classes @param {Child | Child[]} content @param {() => void} action @param {string} [label] */
export function button(classes, content, action, label) {
  const element = el("button", classes, content);
  element.addEventListener("click", action);
  if (label) element.ariaLabel = element.title = label;
  return element;
}

/** @param {string} name @param {Blob} content */
export function download(name, content) {
  Object.assign(el("a", ""), { href: URL.createObjectURL(content), download: name }).click();
}

/** @type {Record<string, string[]>} */
const TONES = {
  good: ["pass", "passed", "meets", "caught", "protected", "gained", "covered"],
  bad: ["fail", "failed", "does-not-meet", "invalid", "defective", "target", "lost", "unprotected", "uncovered"],
  weak: ["weak", "missed", "unqualified", "evaluation"],
  warn: [
    "inconclusive",
    "interrupted",
    "concerns",
    "waived",
    "fault",
    "unmeasured",
    "environment",
    "unknown",
    "deferred",
  ],
};

/** @param {string} state */
export const tone = (state) => Object.keys(TONES).find((name) => TONES[name]?.includes(state)) ?? "plain";

/** @param {string} state @param {string} [word] */
export const pill = (state, word = state) => el("span", `pill ${tone(state)}`, word);

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  return milliseconds < 120_000 ? `${(milliseconds / 1000).toFixed(1)} s` : `${Math.round(milliseconds / 60_000)} min`;
}

/** @param {Place} place */
export const where = (place) => el("span", "muted mono", `${place.file}:${place.line}`);

/** @param {Usage} usage */
export function spent(usage) {
  const cost = usage.cost === undefined ? "" : `, $${usage.cost.toFixed(4)}`;
  return `${count(usage.input_tokens + usage.output_tokens, "token")}${cost}`;
}

/** Makes visible the characters that would hide or reorder text. @param {string} text */
export const visible = (text) =>
  text.replace(
    /(?![\t\n]|\r\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (letter) => `\\u{${letter.charCodeAt(0).toString(16)}}`,
  );

/** Our own sentence, with what it has in backquotes set as code. @param {string} text */
export const prose = (text) =>
  visible(text)
    .split(/`([^`]*)`/)
    .map((piece, index) => (index % 2 ? el("code", "", piece) : piece));

/**
 * Draws `items` into `holder` a page at a time, and returns what asks for more.
 * @template Item
 * @param {HTMLElement} holder @param {Item[]} items @param {(item: Item) => Node} draw @param {number} size
 */
export function paged(holder, items, draw, size) {
  let shown = 0;
  const more = button("more", "", () => extend(size * 4));
  const extend = (/** @type {number} */ by) => {
    holder.append(...items.slice(shown, shown + by).map(draw));
    shown += by;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
  };
  extend(size);
  return more;
}

/**
 * @template Item
 * @param {string} classes @param {Child[]} headings @param {Item[]} items @param {(item: Item) => (Child | Child[])[]} cells
 */
export function table(classes, headings, items, cells) {
  const body = el("tbody", "");
  // A narrow screen stacks the cells of some tables, and each then shows its own heading.
  const headed = (/** @type {Child | Child[]} */ content, /** @type {number} */ column) => {
    const element = el("td", "", content);
    const heading = headings[column];
    if (typeof heading === "string") element.dataset.heading = heading;
    return element;
  };
  const row = (/** @type {Item} */ item) => el("tr", "", ...cells(item).map(headed));
  const more = paged(body, items, row, 25);
  const head = el("thead", "", el("tr", "", ...headings.map((heading) => el("th", "", heading))));
  return el("div", "", el("div", "scroll", el("table", classes, head, body)), more);
}

/** @param {string} title @param {...(Child | Child[])} children */
export const block = (title, ...children) => el("div", "block", el("h3", "", title), ...children);

/** Places an element along its track, by shares of the whole. @param {string} classes @param {number} from @param {number} to */
export function span(classes, from, to) {
  const element = el("i", classes);
  element.style.left = `${from * 100}%`;
  element.style.width = `${(to - from) * 100}%`;
  return element;
}
