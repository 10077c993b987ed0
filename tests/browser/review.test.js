// Finding the answers behind a verdict, and sharing them.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { shows, visit } from "./browser.js";
import { conversations, greeter, project, recorded, report, reportOf, shell, trialrun } from "./projects.js";

const PHONE = { viewport: { width: 360, height: 700 } };

/** @param {Record<string, string>} wanted The right answer to each input, which is also its case's id. */
const expecting = (wanted) =>
  Object.entries(wanted)
    .map(([id, text]) => `[[case]]\nid = "${id}"\ninput = "${id}"\nexpect = [{ equals = "${text}" }]`)
    .join("\n");

test("the address keeps the trial, the search and the filter, and Back closes the trial", async (t) => {
  const page = await visit(t, report(shell("seq 400", expecting({ "a&b #1": "x", other: "y" })), ["run", 1]));
  const dialog = page.getByRole("dialog");
  await page.getByLabel("Search").fill("a&b");
  await page.getByLabel("Problems only").check();
  await page.getByRole("button", { name: "a&b #1, clean, trial 1" }).click();
  await dialog.evaluate((element) => element.scrollTo(0, 9999));
  assert.ok(await dialog.evaluate((element) => element.scrollTop > 0));
  await dialog.getByRole("button", { name: "trial 2" }).click();
  assert.equal(await dialog.evaluate((element) => element.scrollTop), 0);
  const link = page.url();
  await page.reload();
  await shows(dialog, "a&b #1", "trial 2");
  await page.goBack();
  await dialog.waitFor({ state: "hidden" });
  assert.equal(await page.getByLabel("Search").inputValue(), "a&b");
  assert.ok(await page.getByLabel("Problems only").isChecked());
  assert.equal(await page.locator(".grid tbody tr").count(), 1);
  await page.goForward();
  await shows(dialog, "trial 2");

  const sent = await visit(t, link);
  await shows(sent.getByRole("dialog"), "a&b #1", "trial 2");
  await sent.keyboard.press("Escape");
  await sent.waitForURL(/#q=a%26b&problems=1$/);
  const stale = await visit(t, link.replace("trial=2", "trial=99"));
  assert.equal(await stale.getByRole("dialog").count(), 0);
});

test("a comparison has the old answers, the new cases, and the suites that it could not compare", async (t) => {
  const held = '\n[[case]]\nid = "veiled"\nsplit = "held-out"\ninput = "Quetzal"\nexpect = [{ contains = "Hello" }]\n';
  const contract = expecting({ ada: "Hello ada" }) + held;
  const root = project(shell('read -r name; echo "Hello $name"', contract));
  trialrun(root, ["run --split all", 0]);
  trialrun(root, ["accept", 0]);
  const [first] = readdirSync(join(root, ".trialrun/runs"));
  const second = '[[suite]]\nid = "fresh"\ncontract = "suite.toml"\nrunner = "local"';
  trialrun(root, [
    "run --split all",
    1,
    shell('read -r name; echo "Hello $name"', contract + expecting({ bo: "Hi" }), second),
  ]);
  const added = await visit(t, reportOf(root, ["compare", 0]));
  await shows(added.locator("main"), "new, and fails", "no earlier result: fresh on local");
  assert.ok(!(await added.locator("main").innerText()).includes("No case or catch changed"));

  trialrun(root, ["run --split all", 1, { "agent.sh": 'read -r name; echo "Oi $name"' }]);
  const newest = readdirSync(join(root, ".trialrun/runs")).sort().at(-1);
  for (const command of ["compare", `compare ${newest} ${first}`]) {
    const page = await visit(t, reportOf(root, [command, 1]));
    assert.deepEqual(await page.locator(".changed mark").allInnerTexts(), ["Hello", "Oi"]);
    assert.ok(!(await page.content()).includes("Quetzal"));
    await page.locator(".changed").getByRole("button", { name: "ada" }).click();
    await shows(page.getByRole("dialog"), "Oi ada");
  }
});

test("with 5,000 cases of six steps, search finds a passing answer, and nothing is cut", async (t) => {
  const page = await visit(t, report(conversations(), ["run", 1]));
  assert.ok(!(await page.locator("main").innerText()).includes("To keep this page small"));
  await page.getByLabel("Search").fill("ticket-4321-closed");
  await page.getByRole("button", { name: "chat-4321, clean, trial 1: passed" }).click();
  await shows(page.getByRole("dialog"), "step 1: answer", "step 6: answer", "ticket-4321-closed");
});

test("where a conversation must be cut, its last answer stays", async (t) => {
  const step = Array.from({ length: 6 }, (_, n) => `{ input = "${n + 1}" }`).join(", ");
  const script = "read -r n; if [ $n = 6 ]; then seq 9000; echo middle; seq 9000; else seq 40000; fi";
  const contract = `[[case]]\nid = "long"\nstep = [${step}]\nexpect = [{ contains = "middle" }]`;
  const page = await visit(t, report(shell(script, contract, "repetitions = 1"), ["run", 0]));
  await page.getByRole("button", { name: "long, clean" }).click();
  const captions = await page.locator("dialog .answer figcaption").allInnerTexts();
  assert.deepEqual(
    captions.map((caption) => caption.includes("cut")),
    [true, true, true, true, true, false],
  );
});

test("search covers trials with planted defects, and a suite's name does not match every case", async (t) => {
  const page = await visit(
    t,
    report({ ...greeter, "suite.toml": greeter["suite.toml"].replace('"bo"', '"greet-bo"') }, ["run", 0]),
  );
  await page.getByLabel("Search").fill("oi ada");
  await page.getByRole("button", { name: "ada, with the defect (rude), trial 1" }).click();
  await shows(page.getByRole("dialog"), "Oi Ada");
  await page.keyboard.press("Escape");
  await page.waitForURL(/#q=oi\+ada$/);
  await page.getByLabel("Search").fill("greet");
  await page.locator(".grid").waitFor();
  assert.deepEqual(await page.locator(".grid td:first-child").allInnerTexts(), ["greet-bo"]);
});

test("a difference in spaces, or far into the text, is marked", async (t) => {
  const start = "word ".repeat(100);
  const script = `read -r id; if [ $id = gap ]; then echo "a  b"; else echo "${start}left"; fi`;
  const page = await visit(t, report(shell(script, expecting({ gap: "a b", late: `${start}right` })), ["run", 1]));
  await page.getByRole("button", { name: "gap, clean, trial 1" }).click();
  assert.deepEqual(await page.locator("dialog mark").allInnerTexts(), ["·"]);
  await page.goBack();
  await page.getByRole("button", { name: "late, clean, trial 1" }).click();
  assert.deepEqual(await page.locator("dialog mark").allInnerTexts(), ["right", "left"]);
});

test("a missed defect's change to the answer is marked, and mutate says what to do next", async (t) => {
  const lax = { ...greeter, "suite.toml": greeter["suite.toml"].replaceAll('equals = "Hello ', 'contains = "') };
  const missed = await visit(t, report(lax, ["run", 11]));
  assert.deepEqual(await missed.locator(".spot mark").allInnerTexts(), ["Hello", "Oi"]);
  const mutated = await visit(t, report(greeter, ["mutate greeting", 0]));
  await shows(
    mutated.locator(".next"),
    "Add a case on which a no-effect edit matters",
    "trialrun mutate greeting --probe",
  );
});

test("under `fix the target`, See the trial opens a failure and not a fault", async (t) => {
  const rows = [{ case: "a", repetition: 2, text: "no" }];
  const page = await visit(t, report(recorded({ one: rows }, expecting({ a: "yes" }), "repetitions = 2"), ["run", 1]));
  await shows(page.locator(".next"), "fix the target");
  assert.equal(await page.getByRole("button", { name: "a, clean, trial 1: fault" }).count(), 1);
  await page.getByRole("button", { name: "See the trial" }).click();
  await shows(page.locator("dialog header"), "failed", "trial 2");
});

test("a metric that misses its threshold leads to its worst trial", async (t) => {
  const contract = `[metric.size]\nvalue = "size(text)"\n${expecting({ ab: "ab", abcdefgh: "abcdefgh", abcd: "abcd" })}`;
  const page = await visit(t, report(shell("cat", contract, 'thresholds = { size = "<= 3" }'), ["run", 1]));
  await shows(page.locator(".answer").first(), "is 4.666667, and must be <= 3");
  await page.getByRole("button", { name: "See the trial" }).click();
  await shows(page.getByRole("dialog"), "abcdefgh", "size is 8 in this trial");
});

test("a trial shows the prompt that was sent, and what it printed before its timeout, without secrets", async (t) => {
  const contract = `prompt = "Be brief: {{ input }}"\n${expecting({ quick: "done", slow: "done" })}`;
  const script = 'grep -q quick && echo done && exit; echo "thinking with $TOKEN"; echo stuck >&2; sleep 60';
  const files = shell(script, contract, 'timeout = "2s"\nrepetitions = 1\nthresholds = { pass_rate = ">= 1" }');
  const root = project({
    ...files,
    "evals.toml": files["evals.toml"].replace("command", 'secrets = ["TOKEN"]\ncommand'),
  });
  const address = reportOf(root, ["run", 2], { ...process.env, TOKEN: "made-up-4f9a17" });
  const page = await visit(t, address);
  await page.getByRole("button", { name: "See the trial" }).click();
  await shows(page.getByRole("dialog"), "Be brief: slow", "thinking with [redacted]", "stuck");
  await page.goBack();
  await page.getByRole("button", { name: "quick, clean" }).click();
  await shows(page.getByRole("dialog"), "Be brief: quick");
  assert.ok(!readFileSync(new URL(address), "utf8").includes("4f9a17"));
});

test("the cases on which runners differ come first, and every runner fits a phone", async (t) => {
  const ids = Array.from({ length: 40 }, (_, n) => `case-${n}`);
  const answers = (/** @type {string} */ right) => ids.map((id) => ({ case: id, text: id === right ? "yes" : "no" }));
  const runners = { "small-model": answers(""), "medium-model": answers(""), "large-model": answers("case-39") };
  const contract = expecting(Object.fromEntries(ids.map((id) => [id, "yes"])));
  const page = await visit(t, report(recorded(runners, contract, "repetitions = 1"), ["run", 1]), PHONE);
  await shows(page.locator(".grid tbody tr").first(), "case-39", "differs");
  await page.getByLabel("Runners differ").check();
  assert.equal(await page.locator(".grid tbody tr").count(), 1);
  const edges = await page
    .locator(".grid .cell, .lineup td")
    .evaluateAll((all) => all.map((one) => one.getBoundingClientRect().right));
  assert.ok(edges.length >= 6 && Math.max(...edges) <= 360, String(edges));
});

test("an image that the target made is shown, and any file can be saved whole", async (t) => {
  const gif = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
  const script = `read -r id; echo ${gif} | base64 -d > dot.gif; printf '\\377%s' "$id" > data.bin; echo ok`;
  const heldOut = '[[case]]\nid = "h"\ninput = "hidden"\nsplit = "held-out"\nexpect = [{ equals = "ok" }]';
  const address = report(shell(script, `${expecting({ a: "no" })}\n${heldOut}`), ["run", 1]);
  const page = await visit(t, address);
  await page.getByRole("button", { name: "a, clean, trial 1" }).click();
  const image = page.getByRole("img", { name: "dot.gif" });
  const width = await image.evaluate(async (/** @type {HTMLImageElement} */ shown) => {
    await shown.decode();
    return shown.naturalWidth;
  });
  assert.equal(width, 1);
  const saving = page.waitForEvent("download");
  await page.getByRole("button", { name: "Download data.bin" }).click();
  assert.deepEqual([...readFileSync(await (await saving).path())], [0xff, 0x61]);
  // Three trials made these two files, and the held-out case's own is not there.
  assert.equal(await page.locator('script[type="text/base64"]').count(), 2);
});
