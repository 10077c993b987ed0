// The main path in Firefox: from a verdict to its trial and back, search, and labels.

import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import puppeteer from "puppeteer-core";
import { apologies, project, reportOf, trialrun } from "./projects.js";

test("a failing trial can be found, linked and labelled in Firefox", { timeout: 120_000 }, async (t) => {
  const executablePath = process.env.FIREFOX;
  assert.ok(executablePath, "set FIREFOX to the browser's path, or run .ci/browser");
  const root = project({ ...apologies, "evals.toml": apologies["evals.toml"].replace("0.4", "0.9") });
  const address = reportOf(root, ["run", 1]);
  const extraPrefsFirefox = { "browser.download.folderList": 2, "browser.download.dir": root };
  const browser = await puppeteer.launch({ browser: "firefox", executablePath, extraPrefsFirefox });
  t.after(() => browser.close());
  const page = await browser.newPage();
  /** @type {unknown[]} */
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  /** Waits until this many elements match. @param {string} selector @param {number} number */
  const sees = async (selector, number) => {
    while ((await page.$$(selector)).length !== number) await setTimeout(50, null, { signal: t.signal });
  };
  const dialogText = () => page.$eval("dialog[open]", (dialog) => dialog.textContent);

  await page.goto(address);
  await page.click(".next button");
  await page.reload();
  assert.match(await dialogText(), /So sorry about a/);
  await page.evaluate(() => history.back());
  await sees("dialog[open]", 0);
  await page.type("input[type=search]", "website for d");
  await sees(".grid tbody tr", 1);

  await page.click(".owed button");
  for (let number = 1; number <= 4; number++) {
    await page.keyboard.press((await dialogText()).includes("sorry") ? "r" : "w");
  }
  await page.keyboard.press("s");
  const saved = join(root, "labels.jsonl");
  while (!existsSync(saved) || !statSync(saved).size) await setTimeout(50, null, { signal: t.signal });
  assert.match(trialrun(root, ["label labels.jsonl", 0]), /4 labels added/);
  assert.deepEqual(errors, []);
});
