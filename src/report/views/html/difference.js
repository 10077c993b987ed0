// Two texts side by side, with what differs marked.

import { el, visible } from "./dom.js";

/** @type {Record<string, string>} */
const BLANKS = { " ": "·", "\t": "→", "\n": "↵\n", "\r": "␍" };

/** Blanks at the ends of a difference, and characters that draw nothing, would leave its mark empty. @param {string} text */
function spelledOut(text) {
  const spell = (/** @type {string} */ letter) => BLANKS[letter] ?? `\\u{${letter.codePointAt(0)?.toString(16)}}`;
  return text.replace(/^\s+|\s+$|[^\S \t\n]|\p{Cf}/gu, (blanks) => [...blanks].map(spell).join(""));
}

/** @param {string} title @param {Piece[]} pieces @param {string} kind */
function markedSide(title, pieces, kind) {
  const marked = pieces.map(([text, differs]) =>
    differs ? el("mark", kind, visible(spelledOut(text))) : visible(text),
  );
  const body = marked.length ? el("pre", "", marked) : el("pre", "muted", "(empty)");
  return el("figure", "part", el("figcaption", "", visible(title)), body);
}

/** @param {Difference} difference @param {string} oldTitle @param {string} newTitle */
export const sideBySide = (difference, oldTitle, newTitle) =>
  el(
    "div",
    "pair difference",
    markedSide(oldTitle, difference.old, "old"),
    markedSide(newTitle, difference.new, "new"),
  );
