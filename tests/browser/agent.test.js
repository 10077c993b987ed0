// Labelling the transcripts of a real agent CLI, which talks to a scripted model.

import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { saveLabels, shows, visit } from "./browser.js";
import { judgeOf, project, reportOf, trialrun } from "./projects.js";

const clis = fileURLToPath(new URL("../../target/tools/node_modules/.bin", import.meta.url));
const env = { ...process.env, PATH: `${clis}:${process.env.PATH}`, ANTHROPIC_API_KEY: "made-up-key-3f9a6c1e" };

test("a judge is calibrated on the transcripts of Claude Code, with their tool calls and files", async (t) => {
  // The model has a thread of its own, since this one waits for each command.
  const model = new Worker(new URL("model.js", import.meta.url));
  t.after(() => model.terminate());
  const [{ port }] = await once(model, "message");
  const root = project({
    "evals.toml": `schema = 1
[runner.agent]
adapter = "claude"
model = "claude-sonnet-4-5"
url = "http://127.0.0.1:${port}"
[runner.grader]
command = ["sh", "judge.sh"]
[[suite]]
id = "support"
contract = "suite.toml"
runner = "agent"
repetitions = 1
timeout = "90s"
thresholds = { pass_rate = ">= 0.5" }`,
    "suite.toml": `schema = 1
judge = { runner = "grader" }
expect = [{ judge = { instructions = "The reply apologises." } }]
case = [{ id = "late", input = "My parcel is late." }, { id = "lost", input = "My parcel is lost." }]`,
    // It fails an example that does not come, like a trial, with the tool call and the file.
    "judge.sh": `prompt=$(cat)
case $prompt in *"<tool-call "*"<file "*) ;; *) prompt=$(printf '%s' "$prompt" | sed s/sorry//);; esac
printf '%s\\n' "$prompt" | ${judgeOf("sorry")}`,
  });
  // Only confinement keeps the CLI from every network but loopback.
  assert.match(trialrun(root, ["doctor --json -", 0]), /"auto": ?"(namespaces|landlock)"/);

  const page = await visit(t, reportOf(root, ["run", 0], env));
  await page.getByRole("button", { name: "Label 2 answers" }).click();
  const dialog = page.getByRole("dialog");
  for (const number of [1, 2]) {
    await shows(dialog, `Answer ${number} of 2`, "tool Bash", "wrote notes.txt");
    await page.keyboard.press((await dialog.innerText()).includes("sorry") ? "r" : "w");
  }
  await saveLabels(page, join(root, "labels.jsonl"));
  trialrun(root, ["label labels.jsonl", 0]);
  assert.match(trialrun(root, ["run --reuse", 0], env), /judge agreement 1.00 \(kappa 1.00\)/);
});
