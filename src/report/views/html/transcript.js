// One trial in full, in a dialog.

import { transcriptOf } from "./data.js";
import { button, count, duration, el, pill, spent, tone, visible, where } from "./dom.js";

/** @type {Record<string, string>} */
const MARKS = { passed: "✓", failed: "✕", fault: "!" };
/** @type {Record<string, string>} */
const ARMS = {
  clean: "clean",
  against: "second arm",
  survey: "clean, for a shard",
  repeat: "sent again",
  edited: "with the defect",
  restored: "restored",
  planted: "fresh, with the defect",
  hollow: "hollow answer",
  solution: "solution",
};

const dialog = el("dialog", "");
dialog.ariaLabel = "Transcript";
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
document.body.append(dialog);

/** @param {Trial} trial */
const describe = (trial) =>
  `${ARMS[trial.arm] ?? trial.arm}${trial.of ? ` (${trial.of})` : ""}, trial ${trial.repetition}`;

/** @param {Evaluation} evaluation @param {Trial} trial */
export function cell(evaluation, trial) {
  const label = `${trial.id}, ${describe(trial)}: ${trial.outcome}`;
  return button(`cell ${tone(trial.outcome)}`, MARKS[trial.outcome], () => show(evaluation, trial), label);
}

/** @param {Part} part */
export function quoted(part) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const text = visible(part.text.replace(/\n$/, ""));
  const lines =
    part.kind === "diff" &&
    text
      .split("\n")
      .map((line) =>
        el(
          "span",
          `line ${kinds[line[0] ?? ""] ?? ""}`,
          /^[-+ ]/.test(line) ? [el("span", "sign", line[0]), line.slice(1)] : line,
        ),
      );
  const cut = part.cut > 0 && el("span", "muted", " · cut to keep this page small");
  const body = text ? el("pre", "", lines || text) : el("pre", "muted", "(empty)");
  return el("figure", `part ${part.kind}`, el("figcaption", "", visible(part.title), cut), body);
}

/** @param {Check} check */
function checked(check) {
  const outcome = check.passed ? "passed" : "failed";
  const wanted = [
    el("code", "", visible(check.oracle)),
    ` ${visible(check.expected)} `,
    !check.gate && pill("", "not gating"),
  ];
  const saw = el("p", "saw", el("span", "muted", "saw "), el("span", "mono", visible(check.saw)));
  return el(
    "li",
    "",
    el("span", `cell ${tone(outcome)}`, MARKS[outcome]),
    el("div", "", el("p", "", wanted), saw, where(check.place)),
  );
}

/** @param {Trial} trial */
function contents(trial) {
  const found = transcriptOf(trial);
  if (!trial.detail) return [el("p", "notice", "This case is held out. A report made with --reveal shows it.")];
  if (!found) return [el("p", "notice", "Left out to keep this page small. Read it with trialrun explain --case.")];
  return [
    found.fault && el("p", "notice warn", visible(found.fault)),
    el("ul", "checks", found.checks.map(checked)),
    found.more_checks > 0 && el("p", "notice", `${count(found.more_checks, "more oracle")} left out.`),
    ...found.parts.map(quoted),
  ];
}

/** @param {Evaluation} evaluation @param {Trial} trial */
export function show(evaluation, trial) {
  const siblings = evaluation.all.filter((other) => other.id === trial.id && other.of === trial.of);
  const cells = siblings.sort(inOrder).map((other) => {
    const element = cell(evaluation, other);
    element.ariaCurrent = String(other === trial);
    return element;
  });
  const [, start = 0, end = 0, , usage, reused] = trial.detail ?? [];
  const facts = [
    `${evaluation.id} on ${evaluation.runner.name}`,
    describe(trial),
    trial.detail && (reused ? `reused from run ${reused}` : duration(end - start)),
    usage && spent(usage),
  ];
  const close = button("close", "✕", () => dialog.close(), "Close");
  const header = el(
    "header",
    "",
    el("div", "title", el("h2", "", visible(trial.id)), pill(trial.outcome), close),
    el("p", "muted", facts.filter(Boolean).join(" · ")),
    cells.length > 1 && el("div", "cells", cells),
  );
  dialog.replaceChildren(el("div", "sheet", header, contents(trial)));
  if (!dialog.open) dialog.showModal();
  (cells.length > 1 ? cells[siblings.indexOf(trial)] : close)?.focus();
}

/** @param {Trial} a @param {Trial} b */
export function inOrder(a, b) {
  const arms = Object.keys(ARMS);
  return arms.indexOf(a.arm) - arms.indexOf(b.arm) || a.repetition - b.repetition;
}
