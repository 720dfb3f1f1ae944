// Acts as two people and a moving run make them, and the controls for each type of answer.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe } from "node:test";

import { showcase, startDesk, startWorker, tickets } from "./programs.js";
import { BROKEN, STORES, context, folder, inspect, page, press, shows, stoppedLater, test, texts } from "./setup.js";

/** The page keeps showing what it has, until the function that this gives is called. */
async function freeze() {
  const run = /api\/run\?/;
  const last = await (await page.waitForResponse(run)).text();
  const repeated = page.waitForResponse((response) => response.headers()["x-frozen"]);
  await page.route(run, (route) => route.fulfill({ body: last, headers: { "x-frozen": "yes" } }));
  await repeated;
  return () => page.unroute(run);
}

/** An order that has come to its first question, with a worker and the page on it. */
async function atDesk(store) {
  const cue = join(folder, "cue");
  await writeFile(cue, "");
  await showcase(store, "order", "o-1", "acme", cue);
  const desk = stoppedLater(startDesk(store));
  await inspect(store, "#/run?flow=desk&id=o-1");
  await shows(".summary .badge", "Waiting");
  await shows(".card", "Shall I make tea?");
  return desk;
}

async function otherTab() {
  const tab = await context.newPage();
  await tab.goto(page.url());
  return tab;
}

for (const [kind, newStore] of Object.entries(STORES)) {
  describe(`on ${kind}`, () => {
    test("each question has the controls of its type, and the keyboard alone is enough", async () => {
      await atDesk(await newStore());
      const keys = async (...keys) => {
        for (const key of keys) await page.keyboard.press(key);
      };
      assert.deepEqual(await texts(".reply button"), ["Yes", "No"]);
      await keys("Escape", "a", "Enter", "Tab", "Enter");
      await shows(".card", "How many cups?");
      await keys("Escape", "a");
      await page.keyboard.type("300\n");
      await shows(".reply .problem", "must be a whole number from 0 to 255");
      await keys("Backspace", "Enter");
      await shows(".refusal", "the pot holds twelve cups");
      await shows(".inbox li", /Refused\s*Count\s*30.*twelve cups/);
      await keys("Escape", "a");
      await page.keyboard.type("2\n");
      await shows(".card", "Who is it for?");
      await keys("Escape", "a");
      await page.keyboard.type("42");
      await keys("Tab", "O", "Tab", "Enter");
      await shows(".card", "Anything else?");
      await keys("Escape", "a");
      await page.keyboard.type("true\n");
      await shows(".summary .badge", "Finished");
      await page.locator(".whole summary").first().press("Enter");
      await shows(".whole", /wanted: true.*cups: 2.*42, Oat, None.*true/);

      await shows(".outcome:nth-child(5)", "The answer true is queued");
      await page.getByRole("button", { name: "Dismiss" }).first().focus();
      await keys(...Array(5).fill("Enter"));
      assert.deepEqual(await texts(".outcome"), []);
    });

    test("typing outlasts its question, and its sender is told which answer counted", async () => {
      await atDesk(await newStore());
      await press("Yes");
      await shows(".card", "How many cups?");
      await page.locator(".reply input").focus();
      await page.keyboard.type("1");
      const other = await otherTab();
      await other.locator(".reply input").fill("7");
      await other.keyboard.press("Enter");
      await page.bringToFront();
      await shows(".card", "Who is it for?");
      await shows(".closed", "no longer shows");
      await page.keyboard.type("1\n");
      await shows(".outcome.failed", /o-1: The answer 11 was refused.*the answer that counted is 7/);
      await press("Discard it");
      await page.getByRole("link", { name: "desk" }).click();
      await shows("tr", "Who is it for?");
      await shows(".outcome.failed", "counted is 7");
    });

    test("an act on a run that has moved on is refused, and a dialog closes with its run", async () => {
      const store = await newStore();
      await tickets(store, "submit", "t-17", BROKEN);
      stoppedLater(startWorker(store));
      await inspect(store);
      await page.getByRole("link", { name: "t-17" }).click();
      await shows(".card", "has a timer");
      const thaw = await freeze();
      await tickets(store, "answer", "t-17", "approve");
      await tickets(store, "send", "t-17", "the post");
      await press("Wake now");
      await shows(".outcome.failed", /The wake-up was refused.*has changed/);
      await press("Cancel run");
      await press("Cancel the run");
      await shows(".outcome.failed", /The cancel was refused.*has changed/);
      await thaw();
      await shows(".card", "Settle sleeps");

      await press("Send a signal");
      await shows("dialog h2", "to t-17");
      await page.goBack();
      await page.locator("dialog").waitFor({ state: "detached" });
    });

    test("output streams, a limit and the queues show their use, and a signal takes its edge", async () => {
      const [store, cue] = [await newStore(), join(folder, "cue")];
      await showcase(store, "order", "o-1", "acme", cue);
      const desk = stoppedLater(startDesk(store));
      await inspect(store, "#/run?flow=desk&id=o-1");
      await shows(".emitted .text", /^The kettle $/);
      await showcase(store, "order", "o-2", "zeta", cue);
      await page.keyboard.press("u");
      await page.getByRole("link", { name: "Queues and limits" }).click();
      await shows(".limits tr", /model1 of 11/);

      await page.evaluate(() => (location.hash = "#/run?flow=desk&id=o-2"));
      await shows(".summary", /o-2\s*Running/);
      await press("Send a signal");
      await page.locator("dialog textarea").fill("enough");
      await press("Send");
      await shows(".summary .badge", "Finished");
      await shows(".edge.on-signal.taken", "Signal(stop)");
      await page.evaluate(() => (location.hash = "#/run?flow=desk&id=o-1&step=1"));
      await shows(".emitted .text", /^The kettle $/);
      await shows("h1", "o-1");
      await writeFile(cue, "");
      await shows(".emitted .text", /^The kettle has boiled.$/);
      await shows(".summary .badge", "Waiting");

      await desk.kill();
      await press("No");
      await shows(".inbox li", /Queued\s*Confirm\s*false/);
      stoppedLater(startDesk(store, "other"));
      await shows(".card.failed", /does not fit the last worker.*Confirm/);
      await page.evaluate(() => (location.hash = "#/fleet"));
      await shows(".queues tr", /acmedesk1.*1$/);
      await page.getByRole("link", { name: "acme" }).click();
      await shows("tbody tr:only-child", /o-1.*drink=tea.*floor=third.*size=large.*Does not fit a worker/);
    });
  });
}

test("a cancel that is under way cannot seem to be called back", async () => {
  await atDesk(STORES.SQLite());
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route(/api\/cancel/, (route) => held.then(() => route.continue()));
  await press("Cancel run");
  await press("Cancel the run");
  await page.keyboard.press("Escape");
  assert.ok(await page.getByRole("button", { name: "Keep it" }).isDisabled());
  release();
  await shows(".outcome", "The cancel is saved");
});

test("a worker that is killed is said to have died", async () => {
  const store = STORES.SQLite();
  await showcase(store, "order", "o-1", "acme", join(folder, "never"));
  const desk = stoppedLater(startDesk(store));
  await inspect(store);
  await shows("tr", "At work");
  await desk.kill();
  await shows("tr", "Its driver has died");
});

test("the rest of a word does nothing, once its field has gone", async () => {
  await atDesk(STORES.SQLite());
  await press("Yes");
  await page.locator(".reply input").focus();
  // The keys come at once, so that no pause on a slow machine can end the word.
  const address = await page.evaluate(() => {
    const type = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    type("s");
    document.activeElement.blur();
    [..."tuff"].forEach(type);
    return [location.hash, document.querySelectorAll("dialog").length];
  });
  assert.deepEqual(address, ["#/run?flow=desk&id=o-1", 0]);
});
