// The change from the baseline or from another run, with the answers before and after.

import { evaluations, page } from "./data.js";
import { sideBySide } from "./difference.js";
import { button, count, el, paged, pill, prose, visible } from "./dom.js";
import { show, trialOf } from "./transcript.js";

/** @typedef {{id: string, state: string, word: string, counts: string, outcome: string}} ChangedCase */

/** The lost cases, the new ones that do not pass, the gained ones, and the other new ones. @param {SuiteComparison} pair @param {Evaluation | undefined} evaluation */
function changedCases(pair, evaluation) {
  /** @type {ChangedCase[]} */
  const rows = pair.changes.map(({ case: id, lost, before, after }) => ({
    id,
    state: lost ? "lost" : "gained",
    word: lost ? "lost" : "gained",
    counts: `${before.join(" of ")} passed before, ${after.join(" of ")} now`,
    outcome: lost ? "failed" : "passed",
  }));
  const added = new Set(pair.added);
  for (const { id, passed, failed } of evaluation?.cases.filter((one) => added.has(one.id)) ?? []) {
    const [state, word] = failed
      ? ["failed", "new, and fails"]
      : passed
        ? ["new", "new"]
        : ["unmeasured", "new, and unmeasured"];
    rows.push({ id, state, word, counts: `${passed} of ${passed + failed} passed`, outcome: "failed" });
  }
  const order = ["lost", "failed", "unmeasured", "gained", "new"];
  return rows.sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
}

/** @param {Page["changes"][number]} change */
function suiteChange({ pair, outcome, headline, details, answers }) {
  const evaluation = evaluations.find(({ id, runner }) => id === pair.id && runner.name === pair.runner);
  const differences = new Map(Object.entries(answers));
  const draw = (/** @type {ChangedCase} */ row) => {
    const trial = evaluation && trialOf(evaluation, row.id, row.outcome);
    const name = el("span", "mono", visible(row.id));
    const difference = differences.get(row.id);
    const isSame = difference && ![...difference.old, ...difference.new].some(([, differs]) => differs);
    return el(
      "li",
      "",
      el(
        "p",
        "",
        trial ? button("link", name, () => show(evaluation, trial)) : name,
        pill(row.state, row.word),
        el("span", "muted", row.counts),
      ),
      difference &&
        (isSame
          ? el("p", "muted", "The text of the answer is the same as before.")
          : sideBySide(difference, "before", "now")),
    );
  };
  const list = el("ul", "changed");
  const more = paged(list, changedCases(pair, evaluation), draw, 10);
  return el(
    "div",
    "card body",
    el(
      "p",
      "",
      pill(pair.verdict, outcome),
      el("b", "", ` ${pair.id} on ${pair.runner}`),
      headline.slice(outcome.length),
    ),
    list,
    more,
    el("p", "legend", prose([...details, `against run ${pair.against}`].join("\n"))),
  );
}

export function changes() {
  const isWorse = (/** @type {{pair: SuiteComparison}} */ { pair }) => Number(pair.verdict !== "pass");
  const changed = page.changes.filter(({ unchanged }) => !unchanged).sort((a, b) => isWorse(b) - isWorse(a));
  const holder = el("div", "");
  const more = paged(holder, changed, suiteChange, 10);
  const unpaired =
    page.unpaired.length > 0 &&
    el("p", "notice warn", `Not compared, since there is no earlier result: ${visible(page.unpaired.join(", "))}.`);
  const same = page.changes.length - changed.length;
  const noun = changed.length > 0 || unpaired ? "other suite" : "suite";
  const rest = same > 0 && el("p", "owed muted", `No case or catch changed in ${count(same, noun)}.`);
  return (page.changes.length > 0 || unpaired) && el("div", "", holder, more, unpaired, rest);
}
