// The browser that the tests drive, and what they all do with it.

import assert from "node:assert/strict";
import { after } from "node:test";
import { chromium } from "playwright-core";

const executablePath = process.env.CHROMIUM;
assert.ok(executablePath, "set CHROMIUM to the browser's path, or run .ci/browser");
export const browser = await chromium.launch({ executablePath });
after(() => browser.close());

/**
 * Opens a report offline. The test fails if the page reports an error or asks for anything but itself.
 * @param {import("node:test").TestContext} t @param {string} address
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function visit(t, address, options) {
  const page = await browser.newPage({ offline: true, ...options });
  /** @type {string[]} */
  const troubles = [];
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (message) => troubles.push(message.text()));
  page.on(
    "request",
    (request) => request.url().split("#")[0] !== address.split("#")[0] && troubles.push(request.url()),
  );
  t.after(async () => {
    await page.close();
    assert.deepEqual(troubles, []);
  });
  await page.goto(address);
  return page;
}

/** @param {import("playwright-core").Locator} place @param {...string} texts */
export async function shows(place, ...texts) {
  const shown = await place.innerText();
  for (const text of texts) assert.ok(shown.includes(text), `no ${text} in\n${shown}`);
}

/** Presses S in the labelling dialog, and keeps the download at `path`. @param {import("playwright-core").Page} page @param {string} path */
export async function saveLabels(page, path) {
  const download = page.waitForEvent("download");
  await page.keyboard.press("s");
  await (await download).saveAs(path);
}
