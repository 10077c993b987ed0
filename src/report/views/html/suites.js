// The list of suites. One is drawn only once it is opened.

import { assertionTable } from "./assertions.js";
import { caseRows, grid, measures } from "./cases.js";
import { evaluations, grouped, mentions, page } from "./data.js";
import { block, duration, el, paged, pill, prose, span, spent } from "./dom.js";
import { disputedExamples } from "./judge.js";
import { heatMap, matrix, probeRows, requirements } from "./probes.js";

const GRAVEST_FIRST = ["invalid", "fail", "weak", "inconclusive", "unscored", "concerns", "waived", "pass"];
/** Suites that start open. */
const OPEN = 3;

/** @param {Evaluation[]} runners */
const gravity = (runners) =>
  Math.min(...runners.map(({ verdict, notable }) => GRAVEST_FIRST.indexOf(verdict) + (notable ? 0 : 10)));

const suites = [...grouped(evaluations, ({ id }) => id)].sort(([, a], [, b]) => gravity(a) - gravity(b));

export const hasSeveralRunners = suites.some(([, runners]) => runners.length > 1);

/** The shares of its trials that passed, failed and ended in a fault. @param {Evaluation} evaluation */
function shares({ cases, trials }) {
  const share = (/** @type {"passed" | "failed" | "faults"} */ key) =>
    cases.reduce((sum, one) => sum + one[key], 0) / (trials.expected || 1);
  // A few failures among thousands must still be seen.
  const noticeable = (/** @type {number} */ part) => (part > 0 ? Math.max(part, 0.05) : 0);
  const failed = noticeable(share("failed"));
  const faults = noticeable(share("faults"));
  const passed = Math.min(share("passed"), 1 - failed - faults);
  const spans = [
    passed > 0 && span("good", 0, passed),
    failed > 0 && span("bad", passed, passed + failed),
    faults > 0 && span("warn", passed + failed, passed + failed + faults),
  ];
  return el("span", "shares", spans);
}

/**
 * Each distinct note once. It names its runners unless all have it.
 * @param {Evaluation[]} runners @param {(evaluation: Evaluation) => Evaluation["reasons"]} notesOf
 */
function notes(runners, notesOf) {
  const all = runners.flatMap((evaluation) =>
    notesOf(evaluation).map((note) => ({ ...note, name: evaluation.runner.name })),
  );
  return [...grouped(all, ({ message }) => message)].map(([message, same]) => {
    const prefix = same.length < runners.length && `${same.map(({ name }) => name).join(", ")}: `;
    return el("li", "", pill(same[0]?.verdict ?? ""), el("span", "", prefix, prose(message)));
  });
}

/** @param {Evaluation} evaluation */
const hintsOf = ({ hints }) => hints.map(({ code, message }) => ({ verdict: "hint", message: `${code}: ${message}` }));

/** @param {Evaluation} evaluation */
function ranWith({ runner, served_models, usage, duration_ms }) {
  const facts = [
    `Runner ${runner.name}`,
    served_models.join(", ") || runner.model,
    usage && spent(usage),
    duration(duration_ms),
  ];
  return el("p", "legend", facts.filter(Boolean).join(" · "));
}

/** @param {string} id @param {Evaluation[]} runners @param {Filter} filter */
function matchingRows(id, runners, filter) {
  const cases = caseRows(runners, filter);
  const probes = runners.map((evaluation) => (filter.differ ? [] : probeRows(evaluation, filter)));
  const inSource = runners.some(({ mutation = [] }) =>
    mutation.some(({ lines }) => lines.some(({ text }) => mentions(filter, text))),
  );
  const hasRows = cases.length > 0 || probes.some((rows) => rows.length > 0) || (inSource && Boolean(filter.text));
  return { id, runners, filter, cases, probes, hasRows };
}

/** A suite's name finds the whole suite only if nothing in it matches. @param {string} id @param {Evaluation[]} runners @param {Filter} asked */
function select(id, runners, asked) {
  const named = mentions(asked, id, ...runners.map(({ runner }) => runner.name));
  let found = matchingRows(id, runners, asked);
  if (named && asked.text && !found.hasRows) found = matchingRows(id, runners, { ...asked, text: "" });
  const { hasRows } = found;
  const shown =
    (hasRows || (named && !asked.differ)) &&
    (!asked.problems || runners.some(({ notable }) => notable) || (hasRows && page.result.run !== null));
  return shown ? [found] : [];
}

/** @param {ReturnType<typeof select>[number]} suite */
function body({ runners, filter, cases, probes }) {
  const several = runners.length > 1;
  const on = (/** @type {Evaluation} */ { runner }) => (several ? `, on ${runner.name}` : "");
  const reasons = filter.text ? [] : notes(runners, (evaluation) => evaluation.reasons);
  const hints = filter.text ? [] : notes(runners, hintsOf);
  const traced = (/** @type {Evaluation} */ evaluation) => {
    const trace = !filter.text && requirements(evaluation);
    return trace && block(`Requirements${on(evaluation)}`, trace);
  };
  return el(
    "div",
    "body",
    reasons.length > 0 && el("ul", "notes", reasons),
    runners.flatMap((evaluation) => (evaluation.mutation ?? []).map((source) => heatMap(evaluation, source, filter))),
    !filter.text && measures(runners.filter(({ lined_up }) => !lined_up)),
    runners.map((evaluation) => !filter.text && disputedExamples(evaluation, on(evaluation))),
    runners.map(
      (evaluation) =>
        !filter.text &&
        evaluation.against &&
        block(`Second arm${on(evaluation)}`, el("pre", "", evaluation.second_arm.join("\n"))),
    ),
    page.result.run !== null && grid(runners, cases),
    runners.map((evaluation) => assertionTable(evaluation, filter, on(evaluation))),
    runners.map((evaluation, index) => matrix(evaluation, probes[index] ?? [], on(evaluation))),
    runners.map(traced),
    hints.length > 0 && el("ul", "notes block muted", hints),
    runners.map(ranWith),
  );
}

/** @param {Filter} filter */
export function suiteList(filter) {
  const shown = suites.flatMap(([id, runners]) => select(id, runners, filter));
  const draw = (/** @type {(typeof shown)[number]} */ suite) => {
    const line = (/** @type {Evaluation} */ evaluation) => {
      const name = [suite.id, suite.runners.length > 1 && el("span", "muted", ` on ${evaluation.runner.name}`)];
      return el(
        "span",
        "suite-line",
        pill(evaluation.verdict, evaluation.word),
        el("b", "", name),
        el("span", "muted counts", evaluation.counts),
        shares(evaluation),
      );
    };
    const details = el("details", "suite card", el("summary", "", suite.runners.map(line)));
    const fill = () => details.open && details.childElementCount === 1 && details.append(body(suite));
    const isWanted = shown.length <= OPEN || Boolean(filter.text) || suite.runners.some(({ notable }) => notable);
    details.open = isWanted && shown.slice(0, OPEN).includes(suite);
    details.addEventListener("toggle", fill);
    fill();
    return details;
  };
  const holder = el("div", "");
  const more = paged(holder, shown, draw, 50);
  return [shown.length ? holder : el("p", "notice", "Nothing matches."), more];
}
