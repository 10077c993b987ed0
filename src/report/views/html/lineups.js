// The table of each suite's runners, prompts and arms. On a narrow screen, each row lists its columns.

import { page } from "./data.js";
import { el, paged, prose, span, tone, visible } from "./dom.js";

/** The tables, and the tags of each, that are drawn at first. */
const FIRST_LINEUPS = 3;
const FIRST_TAGS = 10;

/** @param {LineupCell} cell @param {string} column */
function lineupCell({ text, range, decision }, column) {
  const [value = "", interval] = visible(text).split(/ (?=\[)/);
  const marks = range && [span("range", range[0], range[2]), span("point", range[1], range[1])];
  return el(
    "td",
    text ? tone(decision ?? "") : "blank",
    el("span", "column muted", visible(column)),
    el("span", "figure", el("b", "", value), " ", interval && el("span", "muted nowrap", interval)),
    marks && el("span", "track", marks),
  );
}

/** @param {LineupTable} lineup */
function lineupCard({ suite, columns, rows, tags, findings }) {
  const row = (/** @type {LineupRow} */ { label, threshold, cells }) => {
    const needs = threshold && el("span", "muted nowrap", ` ${threshold.replace(">=", "≥").replace("<=", "≤")}`);
    const heading = Object.assign(el("th", "", visible(label), needs), { scope: "row" });
    return el("tr", "", heading, ...cells.map((cell, index) => lineupCell(cell, columns[index] ?? "")));
  };
  const head = el("thead", "", el("tr", "", el("td", ""), ...columns.map((name) => el("th", "", visible(name)))));
  const caption = Object.assign(el("th", "muted", "Trials passed, by tag"), { colSpan: columns.length + 1 });
  const byTag = el("tbody", "tags", tags.length > 0 && el("tr", "caption", caption));
  const more = paged(byTag, tags, row, FIRST_TAGS);
  const sheet = el("table", "", head, el("tbody", "", rows.map(row)), byTag);
  sheet.style.setProperty("--columns", String(columns.length));
  return el(
    "div",
    "card body lineup",
    el("h3", "", suite),
    findings.map((finding) => el("p", "finding", prose(finding))),
    el("div", "scroll", sheet),
    more,
    el("p", "legend", "Brackets give the 95% interval."),
  );
}

export function lineups() {
  const holder = el("div", "");
  const more = paged(holder, page.lineups, lineupCard, FIRST_LINEUPS);
  return page.lineups.length > 0 && el("div", "", holder, more);
}
