// What each test of the page has: a browser, a folder, and programs that are stopped after it.

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, beforeEach, it } from "node:test";
import { chromium } from "playwright-core";

import { startInspector, startPostgres } from "./programs.js";

export const BROKEN = "The teapot came broken.";
export let postgres, folder, context, page;
let browser, faults, started;

export const test = (name, body) => it(name, { timeout: 180_000 }, body);

before(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  postgres = await startPostgres();
});
after(() => Promise.all([browser?.close(), postgres?.stop()]));

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "inspect-page-"));
  context = await browser.newContext({ viewport: { width: 1360, height: 900 } });
  context.setDefaultTimeout(60_000);
  page = await context.newPage();
  [faults, started] = [[], []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
});

afterEach(async () => {
  await context.close();
  await Promise.all(started.map((program) => program.kill()));
  await rm(folder, { recursive: true });
  assert.deepEqual(faults, []);
});

export const stoppedLater = (program) => (started.push(program), program);

export async function inspect(store, address = "", ...options) {
  const inspector = stoppedLater(await startInspector(store, ...options));
  await page.goto(inspector.url + address);
  return inspector;
}

export const shows = (selector, hasText, options) => page.locator(selector, { hasText }).first().waitFor(options);
export const press = (name) => page.getByRole("button", { name, exact: true }).click();
export const texts = (selector) => page.locator(selector).allTextContents();
export const node = (path) => page.locator(`.node[aria-label="${path}"]`);

export async function reply(text) {
  await page.locator(".waits :is(textarea, input)").fill(text);
  await page.keyboard.press("Enter");
}

export const STORES = { SQLite: () => join(folder, "runs.db"), Postgres: () => postgres.newDatabase() };
