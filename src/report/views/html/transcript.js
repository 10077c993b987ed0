// One trial in full, in a dialog.

import { address, addressedDialog, openDialog } from "./address.js";
import { evaluations, transcriptOf } from "./data.js";
import { sideBySide } from "./difference.js";
import { button, count, duration, el, pill, spent, tone, visible, where } from "./dom.js";
import { madeFile } from "./files.js";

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

const trialDialog = addressedDialog("Transcript", "");
const dialog = trialDialog.element;
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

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

/** @param {Check} check @param {Difference | undefined} difference */
function checked(check, difference) {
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
    el("div", "", el("p", "", wanted), saw, difference && sideBySide(difference, "wanted", "seen"), where(check.place)),
  );
}

/** @param {Trial} trial */
function contents(trial) {
  const found = transcriptOf(trial);
  if (!trial.detail) return [el("p", "notice", "This case is held out. A report made with --reveal shows it.")];
  if (!found) return [el("p", "notice", "Left out to keep this page small. Read it with trialrun explain --case.")];
  return [
    found.fault && el("p", "notice warn", visible(found.fault)),
    el(
      "ul",
      "checks",
      found.checks.map((check, index) => checked(check, found.differences[index])),
    ),
    ...Object.entries(found.metrics).map(([name, value]) =>
      el("p", "metric", el("code", "", visible(name)), ` is ${Number(value.toPrecision(6))} in this trial`),
    ),
    found.more_checks > 0 && el("p", "notice", `${count(found.more_checks, "more oracle")} left out.`),
    ...found.parts.map(quoted),
    ...(found.files ?? []).map(madeFile),
  ];
}

/** @param {Evaluation} evaluation @param {Trial} trial */
export function show(evaluation, { id, arm, of, repetition }) {
  openDialog({ suite: evaluation.id, runner: evaluation.runner.name, case: id, arm, of, trial: repetition });
}

/**
 * A case's first trial with this outcome, or else its first that did not pass, or else its first.
 * @param {Evaluation} evaluation @param {string} id @param {string} outcome
 */
export function trialOf(evaluation, id, outcome) {
  const trials = evaluation.all.filter((trial) => trial.id === id && trial.arm === "clean").sort(inOrder);
  return (
    trials.find((trial) => trial.outcome === outcome) ?? trials.find((trial) => trial.outcome !== "passed") ?? trials[0]
  );
}

/** The trial that is furthest from a metric's threshold. @param {Evaluation} evaluation @param {string} measure */
export function worstTrial(evaluation, measure) {
  if (!Object.hasOwn(evaluation.worst, measure)) return undefined;
  const [id, repetition] = evaluation.worst[measure] ?? [];
  return evaluation.all.find((trial) => trial.id === id && trial.repetition === repetition && trial.arm === "clean");
}

/** Shows the trial that the address names, if it names one of this run. */
export function drawAddressedTrial() {
  const asked = address();
  const evaluation = evaluations.find(
    ({ id, runner }) => id === asked.get("suite") && runner.name === asked.get("runner"),
  );
  const trial = evaluation?.all.find(
    ({ id, arm, of, repetition }) =>
      id === asked.get("case") &&
      arm === asked.get("arm") &&
      of === asked.get("of") &&
      String(repetition) === asked.get("trial"),
  );
  if (evaluation && trial) drawTrial(evaluation, trial);
  else trialDialog.dismiss();
}

/** @param {Evaluation} evaluation @param {Trial} trial */
function drawTrial(evaluation, trial) {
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
  trialDialog.present(el("div", "sheet", header, contents(trial)));
  (cells.length > 1 ? cells[siblings.indexOf(trial)] : close)?.focus();
}

/** @param {Trial} a @param {Trial} b */
export function inOrder(a, b) {
  const arms = Object.keys(ARMS);
  return arms.indexOf(a.arm) - arms.indexOf(b.arm) || a.repetition - b.repetition;
}
