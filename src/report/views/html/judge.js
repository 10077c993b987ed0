// Holding a judge to a person's word: the examples that it disputes, and labelling answers without seeing its verdict.

import { address, addressedDialog, amend, openDialog } from "./address.js";
import { page } from "./data.js";
import { block, button, count, download, el, paged, pill, prose, visible, where } from "./dom.js";
import { quoted } from "./transcript.js";

/** @param {Disputed} example */
function disputedExample({ place, case: id, pass, note, answer, reply }) {
  const verdicts = pass ? "Labelled right, and the judge failed it" : "Labelled wrong, and the judge passed it";
  return el(
    "div",
    "spot",
    el("p", "", el("b", "", verdicts), " ", id && el("span", "mono", `${visible(id)} `), where(place)),
    note && el("p", "muted", `Note: ${visible(note)}`),
    el(
      "div",
      "pair",
      quoted({ kind: "answer", title: "answer", text: answer, cut: 0 }),
      quoted({ kind: "log", title: "the judge's reply", text: reply, cut: 0 }),
    ),
  );
}

/** @param {Evaluation} evaluation @param {string} suffix */
export function disputedExamples({ disputed }, suffix) {
  const holder = el("div", "");
  const more = paged(holder, disputed, disputedExample, 5);
  return disputed.length > 0 && block(`Examples that the judge disputes${suffix}`, holder, more);
}

/** @typedef {{pass?: boolean, note?: string}} Label */

/** The browser keeps labels over a reload. Where it refuses, they last as long as the page. @param {Unlabelled} answer @returns {Label} */
function storedLabel({ key }) {
  try {
    return JSON.parse(localStorage.getItem(`trialrun-label-${key}`) ?? "{}");
  } catch {
    return {};
  }
}

const queue = page.unlabelled.map((answer) => ({ answer, label: storedLabel(answer) }));
/** @typedef {(typeof queue)[number]} QueueEntry */
const labelled = () => queue.filter(({ label }) => label.pass !== undefined);
let wouldLoseLabels = false;
window.addEventListener("beforeunload", (event) => wouldLoseLabels && event.preventDefault());

/** @param {QueueEntry} entry @param {Label} change */
function setLabel({ answer, label }, change) {
  Object.assign(label, change);
  try {
    localStorage.setItem(`trialrun-label-${answer.key}`, JSON.stringify(label));
  } catch {
    wouldLoseLabels = true;
  }
}

/** Downloads what `trialrun label` reads. An example is JSON already, and is not parsed, which would round its numbers. */
function saveLabels() {
  const lines = labelled().map(({ answer: { suite, question, example }, label }) => {
    const fields = JSON.stringify({ suite, question, ...label });
    return `${fields.slice(0, -1)},"example":${example}}\n`;
  });
  if (lines.length === 0) return;
  download("labels.jsonl", new Blob(lines, { type: "application/jsonl" }));
  wouldLoseLabels = false;
}

const labelDialog = addressedDialog("Label answers", "labelling");

/** The place in the queue, from 0. One past its end is the last screen. */
const queuePosition = () => Math.min(Math.max(Math.trunc(Number(address().get("label"))) - 1 || 0, 0), queue.length);

/** @param {number} by */
const moveInQueue = (by) => amend({ label: Math.min(Math.max(queuePosition() + by, 0), queue.length) + 1 });

/** @param {boolean | undefined} pass */
function markAnswer(pass) {
  const entry = queue[queuePosition()];
  if (!entry) return;
  setLabel(entry, { pass });
  moveInQueue(pass === undefined ? 0 : 1);
}

/** @type {Record<string, () => void>} */
const LABEL_KEYS = {
  r: () => markAnswer(true),
  w: () => markAnswer(false),
  u: () => markAnswer(undefined),
  n: () => labelDialog.element.querySelector("input")?.focus(),
  s: saveLabels,
  arrowleft: () => moveInQueue(-1),
  arrowright: () => moveInQueue(1),
};

labelDialog.element.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    focusAnswer();
    return;
  }
  const action = LABEL_KEYS[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label answers that nobody has read.
  if (!event.repeat) action();
});

function focusAnswer() {
  /** @type {HTMLElement | null} */
  const sheet = labelDialog.element.querySelector(".sheet");
  sheet?.focus({ preventScroll: true });
}

/** @param {string} classes @param {string} text @param {string} key @param {() => void} action */
const keyedButton = (classes, text, key, action) =>
  button(`action ${classes}`, [`${text} `, el("kbd", "", key)], action);

/** @param {QueueEntry} entry */
function answerToLabel(entry) {
  const { answer, label } = entry;
  const note = Object.assign(el("input", ""), { value: label.note ?? "", placeholder: "Note (N)", ariaLabel: "Note" });
  note.addEventListener("input", () => setLabel(entry, { note: note.value }));
  const choice = (/** @type {boolean} */ pass, /** @type {string} */ classes, /** @type {string} */ text) =>
    Object.assign(
      keyedButton(classes, text, text.charAt(0), () => markAnswer(pass)),
      { ariaPressed: String(label.pass === pass) },
    );
  return [
    el("p", "legend", `${visible(answer.case)} in ${answer.suite}`),
    quoted({ kind: "criteria", title: "It is right if all of this holds", text: answer.criteria.join("\n"), cut: 0 }),
    ...answer.parts.map(quoted),
    el(
      "footer",
      "",
      note,
      choice(true, "good", "Right"),
      choice(false, "bad", "Wrong"),
      label.pass !== undefined && keyedButton("", "Unmark", "U", () => markAnswer(undefined)),
      keyedButton("", "Back", "←", () => moveInQueue(-1)),
      keyedButton("", "Skip", "→", () => moveInQueue(1)),
    ),
  ];
}

function endOfQueue() {
  const right = labelled().filter(({ label }) => label.pass).length;
  const wrong = labelled().length - right;
  return [
    el(
      "p",
      "notice",
      pill("passed", `${right} right`),
      pill("failed", `${wrong} wrong`),
      " A judge needs examples of both kinds.",
    ),
    el("p", "", prose("Save the labels, then run `trialrun label labels.jsonl` in the project.")),
    el(
      "footer",
      "",
      keyedButton("", "Back", "←", () => moveInQueue(-1)),
    ),
  ];
}

/** Shows the answer that the address names. The dialog covers the whole page, and so every verdict on it. */
export function drawLabelling() {
  if (!address().has("label") || queue.length === 0) {
    labelDialog.dismiss();
    return;
  }
  const position = queuePosition();
  const entry = queue[position];
  const save = Object.assign(keyedButton("", "Save labels", "S", saveLabels), { disabled: labelled().length === 0 });
  const header = el(
    "header",
    "",
    el(
      "div",
      "title",
      el("h2", "", entry ? `Answer ${position + 1} of ${queue.length}` : "That was the last"),
      button("close", "✕", () => labelDialog.element.close(), "Close"),
    ),
    el("div", "title", el("p", "muted", `${labelled().length} labelled`), save),
  );
  labelDialog.present(
    Object.assign(el("div", "sheet", header, entry ? answerToLabel(entry) : endOfQueue()), { tabIndex: -1 }),
  );
  focusAnswer();
}

export function labellingOffer() {
  const start = () =>
    openDialog({ label: queue.findIndex(({ label }) => label.pass === undefined) + 1 || queue.length + 1 });
  return (
    queue.length > 0 &&
    el(
      "p",
      "owed muted",
      button("link", `Label ${count(queue.length, "answer")}`, start),
      " without seeing the judge's verdicts, to calibrate it.",
    )
  );
}
