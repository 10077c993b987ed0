// The embedded run, and searches over it.

/** @type {Page} */
export const page = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @type {Evaluation[]} */
export const evaluations = page.result.suites.map((suite, index) => {
  const rows = page.trials.rows[index] ?? [];
  const all = rows.map(([id, arm, of, repetition, outcome, detail]) => ({ id, arm, of, repetition, outcome, detail }));
  return { ...suite, .../** @type {Beside} */ (page.suites[index]), all };
});

/** @template Item @param {Item[]} items @param {(item: Item) => string} key */
export function grouped(items, key) {
  /** @type {Map<string, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(key(item));
    if (group) group.push(item);
    else groups.set(key(item), [item]);
  }
  return groups;
}

const PER_ELEMENT = 64;
const elements = document.querySelectorAll('script[type="application/jsonl"]');
/** @type {string[][]} */
const lines = [];
/** @type {Transcript[]} */
const parsed = [];

/** Transcripts are most of the page, so each is parsed only when it is wanted. @param {Trial} trial */
export function transcriptOf(trial) {
  const line = trial.detail?.[3];
  if (typeof line !== "number") return undefined;
  const element = Math.floor(line / PER_ELEMENT);
  lines[element] ??= elements[element]?.textContent?.split("\n") ?? [];
  parsed[line] ??= JSON.parse(lines[element][line % PER_ELEMENT] ?? "");
  return parsed[line];
}

/** @param {Filter} filter @param {...(string | null | undefined)} texts */
export const mentions = (filter, ...texts) =>
  !filter.text || texts.some((text) => text?.toLowerCase().includes(filter.text));

/** @param {Filter} filter @param {Trial} trial */
export function trialMentions(filter, trial) {
  const found = transcriptOf(trial);
  if (!found) return false;
  return (
    mentions(filter, found.fault, ...found.tags) ||
    found.parts.some((part) => mentions(filter, part.title, part.text)) ||
    found.checks.some((check) => mentions(filter, check.oracle, check.expected, check.saw))
  );
}

/** The trials that a case was due, whatever became of them. @param {Case} result */
export const due = ({ passed, failed, faults, skipped = 0 }) => passed + failed + faults + skipped;
