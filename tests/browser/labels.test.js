// From labels in the page to a calibrated judge.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { saveLabels, shows, visit } from "./browser.js";
import { apologies, judgeOf, project, reportOf, trialrun } from "./projects.js";

test("labels made blind and by keyboard expose a bad judge, and qualify a good one", async (t) => {
  const root = project(apologies);
  const page = await visit(t, reportOf(root, ["run --split all --reveal", 0]));
  await page.getByRole("button", { name: "Label 4 answers" }).click();
  const dialog = page.getByRole("dialog");
  assert.equal((await dialog.boundingBox())?.width, page.viewportSize()?.width);
  for (let number = 1; number <= 4; number++) {
    await shows(dialog, `Answer ${number} of 4`, "The reply apologises.", "tool lookup");
    const text = await dialog.innerText();
    assert.doesNotMatch(text, /VERDICT|Spotted|Missed|passed|failed|Quetzal/);
    if (text.includes("order-c")) {
      await page.keyboard.press("n");
      await page.keyboard.type("no word of regret");
      await page.keyboard.press("Enter");
    }
    await page.keyboard.press(text.includes("sorry") ? "r" : "w");
    if (number === 2) await page.reload();
  }
  await shows(dialog, "2 right", "2 wrong");
  await saveLabels(page, join(root, "labels.jsonl"));

  assert.match(trialrun(root, ["label labels.jsonl", 0]), /suite.labels.jsonl: 4 labels added/);
  assert.match(readFileSync(join(root, "suite.toml"), "utf8"), /# The cheap one.\nlabels = "suite.labels.jsonl"/);
  assert.match(readFileSync(join(root, "suite.labels.jsonl"), "utf8"), /12345678901234567891/);

  const weak = await visit(t, reportOf(root, ["run", 11]));
  await shows(
    weak.locator("main"),
    "Examples that the judge disputes",
    "Labelled wrong, and the judge passed it order-c",
    "Note: no word of regret",
    "Spotted it.",
  );
  assert.equal(await weak.getByRole("button", { name: /^Label / }).count(), 0);
  const mended = await visit(t, reportOf(root, ["run", 0, { "judge.sh": judgeOf("sorry") }]));
  await shows(mended.locator("main"), "judge agreement 1.00 (kappa 1.00)");
  assert.equal(await mended.locator(".spot").count(), 0);
});
