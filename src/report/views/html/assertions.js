// Each assertion of a suite, with how often it held in each arm.

import { mentions } from "./data.js";
import { block, el, pill, table, visible } from "./dom.js";

/** @param {[number, number]} counts */
function heldCell([held, decided]) {
  const state = decided === 0 ? "unmeasured" : held === decided ? "passed" : "failed";
  return pill(state, `${held}/${decided}`);
}

/** @param {Evaluation} evaluation @param {Filter} filter @param {string} suffix */
export function assertionTable({ cases, against }, filter, suffix) {
  const rows = cases
    .flatMap(({ id, assertions = [] }) => assertions.map((assertion) => ({ ...assertion, caseId: id })))
    .filter(({ held }) => held[0] < held[1] || !filter.problems)
    .filter(({ caseId, id, text }) => mentions(filter, caseId, id, text));
  const cells = (/** @type {(typeof rows)[number]} */ row) => [
    el("span", "mono", visible(row.caseId)),
    [el("span", "mono", visible(row.id)), row.about_subject && pill("", "not in the lift")],
    visible(row.text),
    heldCell(row.held),
    ...(against ? [row.against && heldCell(row.against)] : []),
  ];
  const headings = ["Case", "Assertion", "Text", "Held", ...(against ? [`Against ${visible(against.what)}`] : [])];
  return rows.length > 0 && block(`Assertions${suffix}`, table("assertions", headings, rows, cells));
}
