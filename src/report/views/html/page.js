// The page from top to bottom: the two verdicts, the next step, then the details.

import { address, amend, follow } from "./address.js";
import { changes } from "./changes.js";
import { coverage, problems } from "./context.js";
import { evaluations, page } from "./data.js";
import { button, count, el, pill, prose, tone } from "./dom.js";
import { drawLabelling, labellingOffer } from "./judge.js";
import { lineups } from "./lineups.js";
import { showProbe } from "./probes.js";
import { hasSeveralRunners, suiteList } from "./suites.js";
import { timeline } from "./timeline.js";
import { drawAddressedTrial, show, trialOf, worstTrial } from "./transcript.js";

/** @param {string} text */
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function masthead() {
  const { run, started, commit, dirty } = page.result;
  const origin = [
    started?.replace("T", " ").replace(/:\d\dZ/, " UTC"),
    commit && `commit ${commit.slice(0, 7)}${dirty ? " with changes" : ""}`,
    run && `run ${run}`,
  ];
  return el(
    "header",
    "masthead",
    el("p", "origin", el("b", "", "trialrun"), el("span", "muted", origin.filter(Boolean).join(" · "))),
    el("h1", "", page.headline),
    el("p", "muted", pill(page.verdict), ` exit ${[page.exit, ...page.facts].join(" · ")}`),
  );
}

/** @param {Page["answers"][number]} answer */
const verdict = ({ question, standing, word, basis }) =>
  el(
    "div",
    `card answer ${tone(standing)}`,
    el("h2", "", question),
    el("p", "word", capital(word)),
    el("p", "muted", capital(basis)),
  );

/** @param {Gap} gap */
function evidence({ kind, suite, case: failing, probe }) {
  const evaluation = evaluations[suite ?? -1];
  if (!evaluation) return undefined;
  const [measure] = kind === "target" && !probe ? Object.keys(evaluation.worst) : [];
  const trial = failing
    ? trialOf(evaluation, failing.id, kind === "target" ? "failed" : "fault")
    : worstTrial(evaluation, measure ?? "");
  if (trial?.detail) return () => show(evaluation, trial);
  return probe?.tried && (() => showProbe(evaluation, probe, probe.witness));
}

/** @param {Gap} gap */
function nextStep(gap) {
  const open = evidence(gap);
  const suite = evaluations[gap.suite ?? -1];
  const row = (/** @type {string} */ term, /** @type {Child[]} */ ...text) => [
    el("dt", "muted", term),
    el("dd", "", text),
  ];
  return el(
    "div",
    `card next ${tone(gap.kind)}`,
    el("div", "title", el("h2", "", `Next: ${page.advice}`), open && button("link", "See the trial", open)),
    el(
      "dl",
      "",
      row("First gap", suite && `In ${suite.id}, `, ...prose(suite ? gap.finding : capital(gap.finding))),
      row("Repair", ...prose(capital(gap.repair))),
      row("Rerun", el("code", "command", gap.rerun)),
    ),
  );
}

function searchable() {
  const list = el("div", "");
  const search = Object.assign(el("input", ""), {
    type: "search",
    placeholder: "Search suites, cases, probes and answers",
    ariaLabel: "Search",
  });
  const checkbox = (/** @type {string} */ key) => {
    const box = Object.assign(el("input", ""), { type: "checkbox" });
    box.addEventListener("change", () => amend({ q: search.value, [key]: box.checked ? 1 : null }));
    return box;
  };
  const only = checkbox("problems");
  const differing = checkbox("differ");
  let pending = 0;
  search.addEventListener("input", () => {
    window.clearTimeout(pending);
    pending = window.setTimeout(() => amend({ q: search.value }), 120);
  });
  let drawn = "";
  follow(() => {
    const asked = address();
    const text = asked.get("q") ?? "";
    const filter = { text: text.trim().toLowerCase(), problems: asked.has("problems"), differ: asked.has("differ") };
    // Opening a trial changes the address too, and must leave the list as the reader has unfolded it.
    if (drawn === JSON.stringify(filter)) return;
    drawn = JSON.stringify(filter);
    search.value = text;
    only.checked = filter.problems;
    differing.checked = filter.differ;
    list.replaceChildren(...suiteList(filter));
  });
  const { cut, omitted } = page.trials;
  const losses = [
    cut > 0 && `text was cut from ${count(cut, "transcript")}`,
    omitted > 0 && `${count(omitted, "transcript")} had no room`,
  ].filter(Boolean);
  const notice = `To keep this page small, ${losses.join(", and ")}. Search covers what is here; the run's \`evidence.jsonl\` has everything.`;
  return el(
    "div",
    "",
    el(
      "div",
      "toolbar",
      search,
      el("label", "", only, "Problems only"),
      hasSeveralRunners && el("label", "", differing, "Runners differ"),
    ),
    losses.length > 0 && el("p", "legend", prose(notice)),
    list,
  );
}

/** @type {[string, Child][]} */
const sections = [
  ["Problems", problems()],
  ["Change", page.compared && changes()],
  ["Side by side", lineups()],
  ["Suites", evaluations.length > 0 && searchable()],
  ["Change from the baseline", !page.compared && changes()],
  ["Coverage", coverage()],
  ["Timeline", timeline()],
];
const owed = page.result.deferred.length;
document.querySelector("main")?.replaceWith(
  el(
    "main",
    "",
    masthead(),
    page.result.run !== null && el("div", "pair", page.answers.map(verdict)),
    page.mutation_step
      ? el("div", "card next weak", el("h2", "", "Next"), el("p", "", prose(capital(page.mutation_step))))
      : page.gap && nextStep(page.gap),
    labellingOffer(),
    owed > 0 &&
      el(
        "p",
        "owed muted",
        pill("deferred"),
        ` Not evaluated yet: ${page.result.deferred
          .slice(0, 5)
          .map((one) => one.subject ?? one.id)
          .join(", ")}${owed > 5 ? ` and ${owed - 5} more` : ""}`,
      ),
    sections.map(([title, content]) => content && el("section", "", el("h2", "", title), content)),
  ),
);
follow(drawAddressedTrial);
follow(drawLabelling);
