// Small projects, and the reports that the real binary makes of them.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const binary = process.env.TRIALRUN ?? fileURLToPath(new URL("../../target/debug/trialrun", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "trialrun-browser-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Each way for text to end its element and run. Whichever did would set `window.ran`. */
export const MARKUP =
  '</script><script>window.ran = 1</script><!--<script><img src=x onerror="window.ran = 1"><a href="javascript:window.ran = 1">a</a>';

/** @typedef {[command: string, exit: number, edits?: Record<string, string>]} Step */

/** @param {string} root @param {Record<string, string>} files */
function write(root, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
}

/** Writes `files` to a new folder, and returns it. @param {Record<string, string>} files */
export function project(files) {
  const root = mkdtempSync(join(scratch, "project-"));
  write(root, files);
  return root;
}

/** Runs one command, and returns what it printed. @param {string} root @param {Step} step */
export function trialrun(root, [command, exit, edits = {}], env = process.env) {
  write(root, edits);
  const ran = spawnSync(binary, command.split(" "), { cwd: root, encoding: "utf8", env });
  assert.equal(ran.status, exit, `${command}\n${ran.error ?? ""}${ran.stdout}${ran.stderr}`);
  return ran.stdout + ran.stderr;
}

/** Runs one command, and returns the address of its report. @param {string} root @param {Step} step */
export function reportOf(root, [command, exit, edits], env = process.env) {
  const path = join(mkdtempSync(join(scratch, "report-")), "report.html");
  trialrun(root, [`${command} --html ${path}`, exit, edits], env);
  return pathToFileURL(path).href;
}

/**
 * Writes `files` and runs each command there. Returns the address of the last one's report.
 * @param {Record<string, string>} files @param {...Step} steps
 */
export function report(files, ...steps) {
  const root = project(files);
  const last = steps.pop();
  assert.ok(last);
  for (const step of steps) trialrun(root, step);
  return reportOf(root, last);
}

/** @param {object[]} rows */
const lines = (rows) => rows.map((row) => JSON.stringify(row)).join("\n");

/** One suite, whose target is a shell script. @param {string} script @param {string} contract */
export const shell = (script, contract, suite = "") => ({
  "evals.toml": `schema = 1
[runner.local]
command = ["sh", "agent.sh"]
[[suite]]
id = "support"
contract = "suite.toml"
runner = "local"
${suite}`,
  "agent.sh": script,
  "suite.toml": `schema = 1\n${contract}`,
});

/** A judge that passes the answers which have `word`. @param {string} word */
export const judgeOf = (word) => `awk '
  !marker && match($0, /VERDICT-[0-9a-f]+/) { marker = substr($0, RSTART, RLENGTH); digits = substr(marker, 9) }
  $0 == "</answer " digits ">" { inside = 0 }
  inside && /${word}/ { found = 1 }
  $0 == "<answer " digits ">" { inside = 1 }
  END { print marker, (found ? "{\\"reason\\": \\"Spotted it.\\", \\"quotes\\": [\\"${word}\\"], \\"score\\": 1}" : "{\\"reason\\": \\"Missed it.\\", \\"score\\": 0}") }'`;

/** Four replies, of which the two with "sorry" are right. The judge looks for the wrong word. */
export const apologies = {
  ...shell(
    `read -r order
echo '{"tools": [{"name": "lookup", "input": {"id": 12345678901234567891}, "output": null}]}' > "$TRIALRUN_REPORT"
case $order in a|b) echo "So sorry about $order.";; *) echo "Check the website for $order.";; esac`,
    `[judge]
runner = "grader" # The cheap one.
[[expect]]
judge = { instructions = "The reply apologises." }
${["a", "b", "c", "d"].map((id) => `[[case]]\nid = "order-${id}"\ninput = "${id}"`).join("\n")}
[[case]]
id = "veiled"
split = "held-out"
input = "Quetzal"`,
    'thresholds = { pass_rate = ">= 0.4" }\nrepetitions = 2\n[runner.grader]\ncommand = ["sh", "judge.sh"]',
  ),
  "judge.sh": judgeOf("website"),
};

/** Runners that replay these rows. @param {Record<string, object[]>} answers @param {string} contract @param {string} suite */
export function recorded(answers, contract, suite) {
  const names = Object.keys(answers);
  const runners = names.map((name) => `[runner.${name}]\nadapter = "records"\npath = "${name}.jsonl"\n`).join("");
  return {
    "evals.toml": `schema = 1\n${runners}[[suite]]\nid = "s"\ncontract = "suite.toml"\nrunner = ${JSON.stringify(names)}\n${suite}`,
    "suite.toml": `schema = 1\n${contract}`,
    ...Object.fromEntries(Object.entries(answers).map(([name, rows]) => [`${name}.jsonl`, lines(rows)])),
  };
}

/** 5,000 cases of six steps, of which ten fail. The last answer to each is long, with a word of its own in the middle. */
export function conversations() {
  const numbers = Array.from({ length: 5000 }, (_, n) => n);
  const steps = [1, 2, 3, 4, 5, 6];
  const padding = "We checked. ".repeat(50);
  const answer = (/** @type {number} */ n, /** @type {number} */ step) =>
    step < 6
      ? `Noted, and I will look into question ${step}.`
      : `${padding}ticket-${n}-closed ${padding}${n % 500 === 7 ? "Bye" : "Thanks"}`;
  const rows = numbers.flatMap((n) => steps.map((step) => ({ case: `chat-${n}`, step, text: answer(n, step) })));
  const cases = numbers.map((n) => ({
    id: `chat-${n}`,
    step: steps.map((step) => ({ input: `Question ${step} of customer ${n}` })),
  }));
  return {
    ...recorded({ chats: rows }, 'cases = ["cases.jsonl"]\n[[expect]]\ncontains = "Thanks"', "repetitions = 1"),
    "cases.jsonl": lines(cases),
  };
}

export const greeter = {
  "evals.toml": `schema = 1
subjects = ["skills/*"]
[runner.local]
command = ["sh", "agent.sh"]
[[suite]]
id = "greeting"
subject = "skills/greet"
contract = "suite.toml"
runner = "local"
[[deferred]]
subject = "skills/tone"
owner = "support team"
missing_evidence = "No judge is calibrated."
exit_condition = "A judge agrees with the labels."`,
  "suite.toml": `schema = 1
[requirements]
polite = "It greets by name."
[[case]]
id = "ada"
input = "Ada"
covers = ["polite"]
expect = [{ equals = "Hello Ada" }]
[[case]]
id = "bo"
input = "Bo"
expect = [{ equals = "Hello Bo" }]
[[case]]
id = "veiled"
split = "held-out"
input = "Quetzal"
expect = [{ equals = "Hello Quetzal" }]
[[probe]]
id = "rude"
file = "skills/greet/SKILL.md"
replace = "Hello"
with = "Oi"
covers = ["polite"]`,
  "agent.sh": `read -r name
word=$(sed -n 's/^- Always say \\(.*\\)\\.$/\\1/p' skills/greet/SKILL.md)
printf 'visitors\\n%s\\n' "$name" > visitors.txt
echo '{"tools": [{"name": "lookup", "input": {"who": "guest"}, "output": "known"}]}' > "$TRIALRUN_REPORT"
if [ "$name" = Bo ] && [ -f markup.txt ]; then cat markup.txt; else echo "$word $name"; fi`,
  "skills/greet/SKILL.md":
    "---\nname: greet\ndescription: Greets guests.\n---\n- Always say Hello.\n- Never keep a guest waiting.\n",
  "skills/tone/SKILL.md": "---\nname: tone\ndescription: Sets the tone.\n---\nBe kind.\n",
  "visitors.txt": "visitors\nnobody\n",
};

/** 1,000 cases, five times on each of two runners. `small` gets the first trial of every tenth case wrong. */
export function arithmetic() {
  const cases = Array.from({ length: 1000 }, (_, n) => n);
  const answers = (/** @type {boolean} */ slips) =>
    cases.flatMap((n) =>
      [1, 2, 3, 4, 5].map((repetition) => {
        const sum = 2 * n + Number(slips && repetition === 1 && n % 10 === 0);
        return {
          case: `sum-${n}`,
          repetition,
          text: `Working (${n}/${repetition}). ${"Carry the one. ".repeat(20)}= ${sum}`,
        };
      }),
    );
  const runner = (/** @type {string} */ name) => `[runner.${name}]\nadapter = "records"\npath = "${name}.jsonl"\n`;
  return {
    "evals.toml": `schema = 1\n${runner("small")}${runner("large")}[[suite]]
id = "arithmetic"\ncontract = "suite.toml"\nrunner = ["small", "large"]\nrepetitions = 5`,
    "suite.toml": 'schema = 1\ncases = ["cases.jsonl"]\n[[expect]]\nthat = "text.endsWith(data)"',
    "cases.jsonl": lines(cases.map((n) => ({ id: `sum-${n}`, input: `${n} + ${n}`, data: `= ${2 * n}` }))),
    "small.jsonl": lines(answers(true)),
    "large.jsonl": lines(answers(false)),
  };
}
