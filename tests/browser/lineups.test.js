// The table of runners and arms, in headless Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { report } from "./projects.js";

const executablePath = process.env.CHROMIUM;
assert.ok(executablePath, "set CHROMIUM to the browser's path, or run .ci/browser");
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

const models = report(
  {
    "evals.toml": `schema = 1
[runner.local]
command = ["sh", "-c", "test -f skill.md && echo $TRIALRUN_MODEL || echo lost"]
[[suite]]
id = "s"
contract = "suite.toml"
runner = "local"
subject = "skill.md"
repetitions = 8
max_repetitions = 8
`,
    "skill.md": "Name the model.",
    "suite.toml": 'schema = 1\n[[case]]\nid = "a"\ninput = "a"\ntags = ["<b>tag"]\nexpect = [{ equals = "large" }]\n',
  },
  ["run --against none --model small --model medium --model large", 1],
);

for (const width of [1300, 390]) {
  test(`every column of the table is on a screen ${width} pixels wide`, async () => {
    const page = await browser.newPage({ offline: true, viewport: { width, height: 800 } });
    await page.goto(models);
    const shown = await page.locator(".lineup").innerText();
    for (const text of ["large is better than small", "large, without", "+1.00", "<b>tag", "8/8"]) {
      assert.ok(shown.includes(text), `no ${text} in\n${shown}`);
    }
    assert.equal(await page.locator(".lineup .scroll").evaluate((box) => box.scrollWidth - box.clientWidth), 0);
    assert.equal(await page.locator("table.measures").count(), 0);
  });
}
