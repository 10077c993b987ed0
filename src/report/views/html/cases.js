// A suite's measures and its case × repetition grid, with its runners side by side.

import { due, grouped, mentions, trialMentions } from "./data.js";
import { block, button, count, el, pill, span, table, tone, visible } from "./dom.js";
import { cell, show, worstTrial } from "./transcript.js";

/** Repetitions of one case that are drawn; its transcript has them all. */
const CELLS = 100;
/** Differences below this come from floating-point arithmetic. */
const NOISE = 1e-12;

/**
 * Enough digits to keep a value on its side of the bound, and of the nearest whole number.
 * @param {number} value @param {number} bound
 */
function figure(value, bound) {
  const side = (/** @type {number} */ number, /** @type {number} */ mark) =>
    Math.abs(number - mark) > NOISE * Math.abs(mark) ? Math.sign(number - mark) : 0;
  const digits = [2, 3, 4, 5, 6, 7, 8].find((places) =>
    [Math.round(value), bound].every((mark) => side(Number(value.toFixed(places)), mark) === side(value, mark)),
  );
  return value.toFixed(digits ?? 12);
}

/** Rounds outwards. @param {number} low @param {number} high */
function range(low, high) {
  const ends = [Math.floor((low + NOISE) * 100), Math.ceil((high - NOISE) * 100)];
  return ends.map((end) => (end / 100).toFixed(2)).join("–");
}

/** @param {Measured | undefined} measured */
function interval(measured) {
  if (!measured || measured.value === null) return el("span", "muted", measured?.basis ?? "not measured");
  const { value, low, high, threshold, decision = "", basis } = measured;
  const bound = Number(threshold?.split(" ")[1]);
  const isRate = low !== null && high !== null;
  const marks = isRate && [
    span("range", low, high),
    bound >= 0 && bound <= 1 && span("bound", bound, bound),
    span("point", value, value),
  ];
  return el(
    "div",
    `interval ${tone(decision)}`,
    el("b", "", figure(value, bound)),
    marks && el("span", "track", marks),
    isRate && el("span", "muted", range(low, high)),
    basis && el("span", "muted", basis),
  );
}

/** @param {Evaluation} evaluation @returns {Map<string, Measured>} */
function measuresOf(evaluation) {
  const all = new Map(Object.entries(evaluation.measures));
  for (const [kind, { caught, total, low, high, floor, decision }] of Object.entries(evaluation.strength)) {
    const gate = floor === null ? {} : { threshold: `>= ${floor}`, decision: /** @type {Standing} */ (decision) };
    const untried = evaluation.probes.filter(
      (probe, index) => probe.class === kind && (probe.state === "unmeasured" || evaluation.blocked[index]),
    );
    const doubt = untried.length > 0 &&
      decision !== "meets" && {
        decision: /** @type {Standing} */ ("unmeasured"),
        basis: `${untried.length} of ${total} not tried`,
      };
    all.set(`${kind} strength`, {
      value: untried.length < total ? caught / total : null,
      low,
      high,
      ...gate,
      ...doubt,
    });
  }
  return all;
}

/** @param {Evaluation[]} runners @param {string} alone */
const columns = (runners, alone) => runners.map(({ runner }) => (runners.length > 1 ? runner.name : alone));

/** @param {Evaluation[]} runners */
export function measures(runners) {
  const all = runners.map(measuresOf);
  const names = [...new Set(all.flatMap((one) => [...one.keys()]))];
  const row = (/** @type {string} */ name) => {
    const threshold = all.map((one) => one.get(name)?.threshold).find(Boolean);
    const needs = threshold && el("span", "muted nowrap", ` ${threshold.replace(">=", "≥").replace("<=", "≤")}`);
    return [
      [el("span", "mono", name), needs],
      ...runners.map((evaluation, index) => {
        const worst = worstTrial(evaluation, name);
        return [
          interval(all[index]?.get(name)),
          worst && button("link small", "See the worst trial", () => show(evaluation, worst)),
        ];
      }),
    ];
  };
  return (
    names.length > 0 &&
    block(
      "Measures",
      table(
        `measures ${runners.length > 1 ? "stacked" : ""}`,
        ["Measure", ...columns(runners, "Value and 95% interval")],
        names,
        row,
      ),
    )
  );
}

/** The cases that the filter lets through, first those on which runners differ most, then the worst. @param {Evaluation[]} runners @param {Filter} filter */
export function caseRows(runners, filter) {
  const sides = runners.map((evaluation) => ({
    evaluation,
    results: new Map(evaluation.cases.map((one) => [one.id, one])),
    trials: grouped(
      evaluation.all.filter((trial) => trial.arm === "clean"),
      (trial) => trial.id,
    ),
    against: grouped(
      evaluation.all.filter((trial) => trial.arm === "against"),
      (trial) => trial.id,
    ),
  }));
  const rows = [...new Set(runners.flatMap(({ cases }) => cases.map(({ id }) => id)))].map((id) => {
    const each = sides.map(({ evaluation, results, trials, against }) => ({
      evaluation,
      result: results.get(id),
      trials: trials.get(id) ?? [],
      against: against.get(id) ?? [],
    }));
    const lack = each.reduce((sum, { result }) => sum + (result ? due(result) - result.passed + result.failed : 0), 0);
    const rates = each.flatMap(({ result }) =>
      result && result.passed + result.failed > 0 ? [result.passed / (result.passed + result.failed)] : [],
    );
    const spread = rates.length > 1 ? Math.max(...rates) - Math.min(...rates) : 0;
    return { id, each, lack, spread };
  });
  return rows
    .filter(({ lack }) => lack > 0 || !filter.problems)
    .filter(({ spread }) => spread > 0 || !filter.differ)
    .filter(
      ({ id, each }) =>
        mentions(filter, id) ||
        each.some(({ trials, against }) => [...trials, ...against].some((trial) => trialMentions(filter, trial))),
    )
    .sort((a, b) => b.spread - a.spread || b.lack - a.lack);
}

/** @param {Evaluation} evaluation @param {Case} result @param {Trial[]} trials */
function repetitions(evaluation, result, trials) {
  const slots = Array.from({ length: Math.min(due(result), CELLS) }, (_, index) => {
    const trial = trials.find(({ repetition }) => repetition === index + 1);
    return trial ? cell(evaluation, trial) : Object.assign(el("span", "cell", "·"), { title: "not started" });
  });
  const rest = due(result) - slots.length;
  return el("div", "cells", slots, rest > 0 && el("span", "muted", `and ${rest} more`));
}

/** @param {Evaluation[]} runners @param {ReturnType<typeof caseRows>} rows */
export function grid(runners, rows) {
  const cells = (/** @type {(typeof rows)[number]} */ { id, each, spread }) => {
    const results = each.flatMap(({ result }) => result ?? []);
    const failure = results.find((result) => result.failure)?.failure;
    const fault = results.find((result) => result.fault)?.fault;
    const note = failure
      ? `${failure.oracle} ${failure.expected}, saw ${failure.saw}`
      : fault && `${fault.class} fault: ${fault.message}`;
    return [
      [
        el("span", "mono", visible(id)),
        results.some(({ split }) => split) && pill("", "held out"),
        results.some(({ waived }) => waived) && pill("waived"),
        spread > 0 && pill("", "differs"),
      ],
      ...each.flatMap(({ evaluation, result, trials, against }) => [
        result && repetitions(evaluation, result, trials),
        ...(evaluation.against ? [result && repetitions(evaluation, result, against)] : []),
      ]),
      note && el("span", "note", visible(note)),
    ];
  };
  const noted = rows.some(({ each }) => each.some(({ result }) => result?.failure ?? result?.fault));
  const arms = columns(runners, "Trials").flatMap((name, index) => {
    const against = runners[index]?.against;
    return against ? [name, `Against ${visible(against.what)}`] : [name];
  });
  const differing = rows.filter(({ spread }) => spread > 0).length;
  const lacking = rows.filter(({ lack }) => lack > 0).length;
  let summary = `${count(rows.length, "case")}.`;
  if (differing > 0) summary += ` The runners differ on ${differing.toLocaleString("en")}, listed first.`;
  else if (lacking > 0) summary += ` ${lacking.toLocaleString("en")} did not always pass, listed first.`;
  const headings = ["Case", ...arms, noted && "First failure or fault"];
  return (
    rows.length > 0 &&
    block(
      "Cases",
      (rows.length > 25 || differing > 0) && el("p", "muted small", summary),
      table(arms.length > 1 ? "grid stacked" : "grid stacked single", headings, rows, cells),
    )
  );
}
