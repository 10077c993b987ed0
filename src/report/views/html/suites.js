// The list of suites. One is drawn only once it is opened.

import { assertionTable } from "./assertions.js";
import { caseRows, grid, measures } from "./cases.js";
import { evaluations, grouped, mentions, page } from "./data.js";
import { block, duration, el, paged, pill, prose, span, spent } from "./dom.js";
import { heatMap, matrix, probeRows, requirements } from "./probes.js";

const GRAVEST_FIRST = ["invalid", "fail", "weak", "inconclusive", "unscored", "concerns", "waived", "pass"];
/** Suites that start open. */
const OPEN = 3;

/** @param {Evaluation[]} runners */
const gravity = (runners) =>
  Math.min(...runners.map(({ verdict, notable }) => GRAVEST_FIRST.indexOf(verdict) + (notable ? 0 : 10)));

const suites = [...grouped(evaluations, ({ id }) => id)].sort(([, a], [, b]) => gravity(a) - gravity(b));

/** The shares of its trials that passed, failed and ended in a fault. @param {Evaluation} evaluation */
function shares({ cases, trials }) {
  const share = (/** @type {"passed" | "failed" | "faults"} */ key) =>
    cases.reduce((sum, one) => sum + one[key], 0) / (trials.expected || 1);
  const [passed, failed, faults] = [share("passed"), share("failed"), share("faults")];
  const spans = [
    passed > 0 && span("good", 0, passed),
    failed > 0 && span("bad", passed, passed + failed),
    faults > 0 && span("warn", passed + failed, passed + failed + faults),
  ];
  return el("span", "shares", spans);
}

/** @param {Evaluation} evaluation @param {string} prefix */
function notes(evaluation, prefix) {
  const reasons = evaluation.reasons.map(({ verdict, message }) =>
    el("li", "", pill(verdict), el("span", "", prefix, prose(message))),
  );
  const hints = evaluation.hints.map(({ code, message }) =>
    el("li", "muted", pill("", "hint"), el("span", "", prefix, prose(`${code}: ${message}`))),
  );
  return [reasons, hints];
}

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

/** @param {string} id @param {Evaluation[]} runners @param {Filter} asked */
function select(id, runners, asked) {
  const named = mentions(asked, id, ...runners.map(({ runner }) => runner.name));
  const filter = named ? { ...asked, text: "" } : asked;
  const cases = caseRows(runners, filter);
  const probes = runners.map((evaluation) => probeRows(evaluation, filter));
  const inSource = runners.some(({ mutation = [] }) =>
    mutation.some(({ lines }) => lines.some(({ text }) => mentions(filter, text))),
  );
  const hasRows = cases.length > 0 || probes.some((rows) => rows.length > 0) || (inSource && Boolean(filter.text));
  const shown =
    (named || hasRows) &&
    (!filter.problems || runners.some(({ notable }) => notable) || (hasRows && page.result.run !== null));
  return shown ? [{ id, runners, filter, cases, probes }] : [];
}

/** @param {ReturnType<typeof select>[number]} suite */
function body({ runners, filter, cases, probes }) {
  const several = runners.length > 1;
  const on = (/** @type {Evaluation} */ { runner }) => (several ? `, on ${runner.name}` : "");
  const said = runners.map((evaluation) => notes(evaluation, several ? `${evaluation.runner.name}: ` : ""));
  const [reasons = [], hints = []] = [0, 1].map((kind) =>
    filter.text ? [] : said.flatMap((lists) => lists[kind] ?? []),
  );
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
    hints.length > 0 && el("ul", "notes block", hints),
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
