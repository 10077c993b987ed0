// The HTML report in headless Chromium. `.ci/browser` runs this.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browser, shows, visit } from "./browser.js";
import { arithmetic, greeter, MARKUP, report } from "./projects.js";

const red = report(greeter, ["run --split all", 0], ["accept", 0], ["run --split all", 1, { "markup.txt": MARKUP }]);

test("a green run gives both verdicts, the coverage and the timeline", async (t) => {
  const page = await visit(t, report(greeter, ["run", 0]));
  assert.deepEqual(await page.locator(".word").allInnerTexts(), ["Yes, where measured", "Yes"]);
  await shows(
    page.locator("main"),
    "What was measured passed",
    "It greets by name.",
    "support team",
    "0.34–1.00",
    "qualify",
  );
  await page.getByRole("button", { name: "rude on ada: went wrong" }).click();
  await shows(page.getByRole("dialog"), "with the defect (rude)", "Oi Ada");
});

test("a red run leads to the failing trial, with its tool calls and file diff", async (t) => {
  const page = await visit(t, red);
  await shows(page.locator("main"), "Next: fix the target", "trialrun run greeting --case=bo", "regressed");
  await page.getByRole("button", { name: "See the trial" }).click();
  const dialog = page.getByRole("dialog");
  await shows(dialog, 'equals "Hello Bo"', "suite.toml:12", "tool lookup", "changed visitors.txt");
  assert.deepEqual(await dialog.locator(".removed, .added").allTextContents(), ["-nobody", "+Bo"]);
  await dialog.getByRole("button", { name: "bo, clean, trial 3" }).click();
  await shows(dialog, "trial 3");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "veiled, clean, trial 1: passed" }).click();
  await shows(dialog, "held out");
  assert.ok(!(await page.content()).includes("Quetzal"));
});

for (const bypassCSP of [false, true]) {
  test(`markup in an answer stays text, ${bypassCSP ? "even without" : "under"} the content policy`, async (t) => {
    const page = await visit(t, red, { bypassCSP });
    await page.getByRole("button", { name: "bo, clean, trial 1: failed" }).click();
    assert.equal(await page.locator("dialog .part.answer pre").innerText(), MARKUP);
    assert.equal(await page.locator("img, a").count(), 0);
    assert.equal(await page.evaluate(() => "ran" in window), false);
  });
}

test("the content policy refuses a script that gets in some other way", async () => {
  const page = await browser.newPage();
  await page.goto(red);
  await assert.rejects(page.addScriptTag({ content: "window.ran = 1" }));
  assert.equal(await page.evaluate(() => "ran" in window), false);
  await page.close();
});

test("it fits a phone, follows the dark scheme, and says what matters without its script", async (t) => {
  const phone = await visit(t, red, { viewport: { width: 360, height: 700 }, colorScheme: "dark" });
  assert.equal(await phone.evaluate(() => document.documentElement.scrollWidth), 360);
  assert.equal(await phone.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(20, 21, 24)");
  const plain = await visit(t, red, { javaScriptEnabled: false });
  await shows(plain.locator("main"), "next: fix the target", "</script>");
});

test("a mutation run marks each line of the source", async (t) => {
  const page = await visit(
    t,
    report(greeter, ["mutate greeting", 0], ["report", 0, { "skills/greet/SKILL.md": "Gone." }]),
  );
  await shows(page.locator(".source-line.good"), "Always say Hello.", "protected");
  await shows(page.locator(".source-line.marked.plain"), "Never keep a guest waiting.", "no-effect");
  await page.locator(".source-line.good").click();
  await page.locator("button.edit").first().click();
  await shows(page.getByRole("dialog"), "with the defect");
});

test("a refused run and a check have pages too", async (t) => {
  const refused = await visit(t, report({ ...greeter, "suite.toml": 'schema = 1\n"<b>" = 1' }, ["run", 10]));
  await shows(refused.locator("main"), "authoring defects", "<b>", "suite.toml:2");
  await shows((await visit(t, report(greeter, ["check", 0]))).locator("main"), "No authoring defect was found");
});

test("10,000 trials are drawn a page at a time, and can be searched and filtered", async (t) => {
  const page = await visit(t, report(arithmetic(), ["run", 1]));
  assert.ok((await page.locator("*").count()) < 3000);
  await shows(page.locator(".grid thead"), "small", "large");
  await page.getByLabel("Problems only").check();
  await page.getByRole("button", { name: "Show more (75 left)" }).click();
  assert.equal(await page.locator(".grid .cell.bad").count(), 100);
  await page.getByLabel("Problems only").uncheck();
  await page.getByLabel("Search").fill("working (987/4)");
  await page.getByRole("button", { name: "sum-987, clean, trial 4" }).last().click();
  assert.equal(await page.locator(".grid tbody tr").count(), 1);
  await shows(page.getByRole("dialog"), "arithmetic on large", "Working (987/4)", "= 1974");
});
