// What the evaluation catches: the probe × case matrix, blind spots, requirements and mutated sources.

import { due, grouped, mentions, trialMentions } from "./data.js";
import { sideBySide } from "./difference.js";
import { block, button, count, el, paged, pill, prose, table, tone, visible, where } from "./dom.js";
import { cell, quoted, show } from "./transcript.js";

/** Columns of the matrix, witnesses first. */
const COLUMNS = 40;

/** @param {Evaluation} evaluation @param {Filter} filter */
export function probeRows(evaluation, filter) {
  const loose = (/** @type {Probe} */ probe) => Number(probe.state !== "caught") + Number(probe.state === "missed");
  const trials = grouped(
    evaluation.all.filter(({ of }) => of !== null),
    ({ of }) => of ?? "",
  );
  return evaluation.probes
    .map((probe, index) => ({
      probe,
      planted: evaluation.planted[index],
      blocked: evaluation.blocked[index],
      difference: evaluation.differences[index],
      matches: filter.text ? (trials.get(probe.id) ?? []).filter((trial) => trialMentions(filter, trial)) : [],
    }))
    .filter(({ probe }) => loose(probe) > 0 || !filter.problems)
    .filter(
      ({ probe, planted, matches }) =>
        matches.length > 0 || mentions(filter, probe.id, probe.class, probe.state, probe.message, planted?.text),
    )
    .sort((a, b) => loose(b.probe) - loose(a.probe));
}

/** @param {Evaluation} evaluation @param {Probe} probe @param {string | undefined} id */
export function showProbe(evaluation, probe, id) {
  const edited = evaluation.all.filter(({ arm, of }) => arm === "edited" && of === probe.id);
  const trial = edited.find((one) => one.id === id) ?? edited[0];
  if (trial) show(evaluation, trial);
}

/** @param {Evaluation} evaluation @param {Probe} probe @param {string} id */
function crossing(evaluation, probe, id) {
  if (!Object.hasOwn(probe.tried ?? {}, id)) return el("span", "cell blank", "·");
  const wrong = probe.tried?.[id];
  const quiet =
    probe.witness === id ? ["missed", "○", "changed, and no oracle noticed"] : ["", "○", "did not go wrong"];
  const [state = "", mark, meaning] =
    wrong === null ? ["fault", "!", "fault"] : wrong ? ["caught", "●", "went wrong"] : quiet;
  return button(
    `cell ${tone(state)}`,
    mark,
    () => showProbe(evaluation, probe, id),
    `${probe.id} on ${id}: ${meaning}`,
  );
}

/** @param {ReturnType<typeof probeRows>[number]} row */
function blindSpot({ probe, planted, difference }) {
  const part = probe.answers?.part;
  return el(
    "div",
    "spot",
    el("p", "", el("b", "mono", probe.id), ": ", prose(probe.message ?? ""), " ", probe.place && where(probe.place)),
    planted && quoted(planted),
    difference && sideBySide(difference, `${part}, clean`, `${part}, with the defect`),
  );
}

/** @param {Evaluation} evaluation @param {ReturnType<typeof probeRows>} rows @param {string} suffix */
export function matrix(evaluation, rows, suffix) {
  const witnesses = rows.flatMap(({ probe }) => probe.witness ?? []);
  const tried = [...new Set([...witnesses, ...rows.flatMap(({ probe }) => Object.keys(probe.tried ?? {}))])];
  const ids = tried.slice(0, COLUMNS);
  const cells = (/** @type {(typeof rows)[number]} */ { probe, blocked, matches }) => [
    [el("span", "mono", visible(probe.id)), probe.class !== "defect" && el("span", "muted", ` ${probe.class}`)],
    [
      blocked
        ? pill("", "unqualified while cases fail")
        : pill(probe.state, [probe.state, probe.reason].filter(Boolean).join(": ")),
      probe.waived && pill("waived"),
      !probe.message && pill("", "held out"),
      probe.p !== undefined && el("span", "muted nowrap", ` p = ${probe.p.toFixed(3)}`),
      matches.length > 0 &&
        el(
          "div",
          "cells",
          el("span", "muted small", "found in "),
          matches.slice(0, COLUMNS).map((trial) => cell(evaluation, trial)),
        ),
    ],
    ...ids.map((id) => crossing(evaluation, probe, id)),
    "",
  ];
  const headings = ids.map((id) =>
    Object.assign(el("span", ids.length > 5 ? "mono upright" : "mono", id), { title: id }),
  );
  const spots = el("div", "");
  const open = rows.filter(({ probe, blocked }) => probe.message && probe.state !== "caught" && !blocked);
  const more = paged(spots, evaluation.mutation?.length ? [] : open, blindSpot, 3);
  const rest = tried.length > ids.length ? ` Left out: ${count(tried.length - ids.length, "more case")}.` : "";
  const legend = el("p", "legend", `● the case went wrong with the defect  ○ it did not  · not tried.${rest}`);
  return (
    rows.length > 0 &&
    block(
      `Planted defects${suffix}`,
      table("matrix", ["Probe", "State", ...headings, ""], rows, cells),
      legend,
      spots,
      more,
    )
  );
}

/** @param {Evaluation} evaluation */
export function requirements(evaluation) {
  const states = new Map(evaluation.probes.map((probe) => [probe.id, probe.state]));
  const outcome = (/** @type {Case} */ result) =>
    result.failed ? "failed" : result.passed === due(result) ? "passed" : "unmeasured";
  const outcomes = new Map(evaluation.cases.map((one) => [one.id, outcome(one)]));
  const tally = (/** @type {string[]} */ ids, /** @type {Map<string, string>} */ known) => {
    const all = ids.map((id) => known.get(id) ?? "not run");
    const pills = [...new Set(all)].map((state) =>
      pill(state, `${all.filter((other) => other === state).length} ${state}`),
    );
    return Object.assign(el("span", "", ids.length ? pills : pill("concerns", "none")), {
      title: ids.slice(0, 50).join(", "),
    });
  };
  const cells = (/** @type {Evaluation["requirements"][number]} */ { id, statement, cases, probes }) => [
    [el("span", "mono", id), el("p", "muted", statement)],
    tally(cases, outcomes),
    tally(probes, states),
  ];
  return (
    evaluation.requirements.length > 0 && table("", ["Requirement", "Cases", "Probes"], evaluation.requirements, cells)
  );
}

/** @param {Evaluation} evaluation @param {Source} source @param {Filter} filter */
export function heatMap(evaluation, source, filter) {
  const probes = new Map(evaluation.probes.map((probe) => [probe.id, probe]));
  const edit = (/** @type {NonNullable<SourceLine["edits"]>[number]} */ { id, status, change }) => {
    const probe = probes.get(id);
    const label = [pill(status), ` ${visible(change)}`];
    return probe?.tried
      ? button("edit", label, () => showProbe(evaluation, probe, probe.witness))
      : el("p", "edit", label);
  };
  const line = (/** @type {SourceLine} */ { number, text, status, edits = [] }) => {
    const row = [el("span", "number", String(number)), el("span", "text", visible(text)), el("span", "status", status)];
    const classes = `source-line ${status ? `marked ${tone(status)}` : ""}`;
    if (!edits.length) return el("div", classes, row);
    return el("details", "", el("summary", classes, row), el("div", "edits", edits.map(edit)));
  };
  const lines = source.lines.filter(
    ({ text, status }) =>
      mentions(filter, text, source.file) && (!filter.problems || (status && status !== "protected")),
  );
  const holder = el("div", "source");
  const more = paged(holder, lines, line, 500);
  const score = el(
    "p",
    "",
    el("b", "mono", source.file),
    el("span", "muted", ` · ${source.caught} of ${count(source.edits, "edit")} caught`),
  );
  return lines.length > 0 && block("Which lines the evaluation protects", score, holder, more);
}
