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

/**
 * Writes `files` and runs each command there. Returns the address of the last one's report.
 * @param {Record<string, string>} files
 * @param {...[command: string, exit: number, edits?: Record<string, string>]} steps
 */
export function report(files, ...steps) {
  const root = mkdtempSync(join(scratch, "project-"));
  for (const [index, [command, exit, edits]] of steps.entries()) {
    for (const [path, text] of Object.entries({ ...(index ? {} : files), ...edits })) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
    const flags = index === steps.length - 1 ? ["--html", "report.html"] : [];
    const ran = spawnSync(binary, [...command.split(" "), ...flags], { cwd: root, encoding: "utf8" });
    assert.equal(ran.status, exit, `${command}\n${ran.error ?? ""}${ran.stdout}${ran.stderr}`);
  }
  return pathToFileURL(join(root, "report.html")).href;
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
  "skills/greet/SKILL.md": "- Always say Hello.\n- Never keep a guest waiting.\n",
  "skills/tone/SKILL.md": "Be kind.\n",
  "visitors.txt": "visitors\nnobody\n",
};

/** 1,000 cases, five times on each of two runners. `small` gets the first trial of every tenth case wrong. */
export function arithmetic() {
  const cases = Array.from({ length: 1000 }, (_, n) => n);
  const lines = (/** @type {object[]} */ rows) => rows.map((row) => JSON.stringify(row)).join("\n");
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
