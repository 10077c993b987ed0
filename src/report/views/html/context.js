// What surrounds the suites: problems, and what is and is not covered.

import { evaluations, grouped, page } from "./data.js";
import { block, el, pill, prose, table, where } from "./dom.js";

export function problems() {
  const all = page.result.problems;
  const cells = (/** @type {(typeof all)[number]} */ { blocking, place, message, help }) => [
    pill(blocking ? "fail" : "concerns", blocking ? "error" : "warning"),
    [el("p", "", prose(message)), help && el("p", "muted", prose(help))],
    place && where(place),
  ];
  return all.length > 0 && el("div", "card body", table("", ["", "Problem", "Where"], all, cells));
}

export function coverage() {
  const { subjects, deferred, skipped } = page.result;
  const ran = grouped(evaluations, ({ id }) => id);
  const covering = (/** @type {string} */ id) =>
    ran.get(id)?.map(({ verdict, word }) => pill(verdict, `${id}: ${word}`)) ?? [pill("", `${id}: not run`)];
  const subject = (/** @type {(typeof subjects)[number]} */ one) => [
    el("span", "mono", one.path),
    one.suites.length ? one.suites.flatMap(covering) : pill(one.deferred ? "deferred" : "uncovered"),
  ];
  const owed = (/** @type {Deferral} */ one) => [
    el("span", "mono", one.subject ?? one.id),
    [one.owner, one.expires && el("p", "muted nowrap", `expires ${one.expires}`)],
    one.missing_evidence,
    one.exit_condition,
  ];
  const unlaunched = (/** @type {(typeof skipped)[number]} */ { suite, runner, reason, replay }) => [
    el("span", "mono", `${suite} on ${runner}`),
    prose(reason),
    [
      replay?.message ?? "it has none",
      Boolean(replay?.stale.length) && pill("concerns", `stale: ${replay?.stale.join(", ")}`),
    ],
  ];
  const blocks = [
    subjects.length > 0 && block("Subjects", table("", ["Subject", "Covered by"], subjects, subject)),
    deferred.length > 0 &&
      block("Deferred", table("wide", ["What", "Owner", "Missing evidence", "Ends when"], deferred, owed)),
    skipped.length > 0 && block("Skipped", table("wide", ["Suite", "Why", "Baseline"], skipped, unlaunched)),
  ];
  return blocks.some(Boolean) && el("div", "card body", blocks);
}
