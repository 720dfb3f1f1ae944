// The page, in Chromium, against the real inspector and a live `tickets` worker. Run with `.ci/browser`.

import assert from "node:assert/strict";
import { copyFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe } from "node:test";

import { showcase, startInspector, startWorker, tickets } from "./programs.js";
import {
  BROKEN,
  STORES,
  folder,
  inspect,
  node,
  page,
  postgres,
  press,
  reply,
  shows,
  stoppedLater,
  test,
  texts,
} from "./setup.js";

for (const [kind, newStore] of Object.entries(STORES)) {
  describe(`on ${kind}`, () => {
    /** A store with one ticket, a worker, and the page on that ticket's question. */
    async function atQuestion() {
      const store = await newStore();
      await tickets(store, "submit", "t-17", BROKEN);
      const worker = stoppedLater(startWorker(store));
      const inspector = await inspect(store, "#/run?flow=tickets&id=t-17");
      await shows(".summary .badge", "Waiting");
      await shows(".card", BROKEN);
      return { store, worker, inspector };
    }

    test("the list is live, and says why each run is idle", async () => {
      const store = await newStore();
      await tickets(store, "list");
      await inspect(store);
      await shows(".empty", "No runs yet");
      for (const id of ["t-1", "t-2", "t-3"]) await tickets(store, "submit", id, BROKEN);
      await shows("tbody tr:nth-child(3)", "No driver has come");
      stoppedLater(startWorker(store));
      await shows(".tabs a", "Waiting3");
      for (const id of ["t-2", "t-3"]) await tickets(store, "answer", id, "approve");
      await tickets(store, "send", "t-3", "the post");
      await shows("tr", /t-1.*Asks Replace the order of t-1.*8 cents/);
      await shows("tr", /t-2.*Waits for the signal delivered/);
      await shows("tr", /t-3.*Sleeps, and wakes in/);

      await page.keyboard.press("/");
      await page.keyboard.type("-2");
      await shows("tbody tr:only-child", "t-2");
      await page.keyboard.press("Enter");
      await page.keyboard.press("Enter");
      await shows("h1", "t-2");
    });

    test("a ticket is taken to its end", async () => {
      await atQuestion();
      await press("Wake now");
      await shows(".card", "For a manager");
      await press("approve");
      await shows(".card", "Waits for the signal delivered");
      await reply("the post");
      await shows(".card", "Settle sleeps");
      await press("Wake now");
      await shows(".summary .badge", "Finished");
      await shows(".node.visited", "follow_up");
      assert.deepEqual((await texts(".edge.taken text")).sort(), ["approve", "damage", "late"]);

      await node("FindOrder").click();
      await shows(".entry[open]", "Find the order that this ticket is about.");
      await shows(".change .added", "the order of t-17");
      const [download] = await Promise.all([page.waitForEvent("download"), press("Download recording")]);
      assert.match(await readFile(await download.path(), "utf8"), /^\{"pocketflow_recording":1,.*"output":"the post"/s);
    });

    test("a run is cancelled, tried again, and forked with an edited state", async () => {
      const { store } = await atQuestion();
      await press("Cancel run");
      await press("Cancel the run");
      await shows(".summary .badge", "Cancelled");
      await press("Try again");
      await shows(".summary .badge", "Waiting");
      await shows(".card", BROKEN);
      await press("Send a signal");
      await page.locator("dialog textarea").fill("early");
      await press("Send");
      await page.locator("dialog").waitFor({ state: "detached" });
      await press("approve");
      await shows(".card", "Settle sleeps");

      await page.locator("a.row", { hasText: "Start" }).click();
      await shows(".step h2", "Start");
      await press("Fork from here");
      const editor = page.locator("textarea.json");
      const state = await editor.inputValue();
      await editor.fill(state.replace(`"${BROKEN}"`, "5"));
      await shows("dialog .warning", "text was a text, and is now a number");
      await editor.fill(state.slice(1));
      await press("Fork");
      await shows("dialog .problem", "not JSON");
      await editor.fill(state.replace(BROKEN, "Where is it?"));
      await press("Fork");
      await shows(".summary", /t-17-fork\s*Finished/);
      await shows("a.row", "State edited");
      assert.match(await tickets(store, "list"), /t-17-fork: Finished/);

      await page.keyboard.press("f");
      await editor.fill('{"text": 5}');
      await press("Fork");
      await shows(".card.failed", /does not fit the last worker.*expected a string/);
      await shows(".summary .badge", "Ready");
      await page.locator(".summary").getByRole("link", { name: "t-17-fork", exact: true }).click();
      await shows(".summary", "Finished");
      await page.keyboard.press("u");
      await shows("tr", /t-17-fork-fork.*Does not fit a worker.*expected a string/);
    });

    test("the page and the runs outlive a kill -9 of the worker and of the inspector", async () => {
      const { store, worker, inspector } = await atQuestion();
      await tickets(store, "submit", "t-18", BROKEN);
      // Its lookups take 200 ms, so the worker dies while it drives this ticket.
      await worker.says(/^t-18 .*FindOrder/);
      await worker.kill();
      await press("approve");
      await shows(".card", "Ready, and no driver has come");
      await inspector.kill();
      await shows("#outage", "The inspector does not answer");
      await shows("h1", "t-17");

      await inspect(store, "#/run?flow=tickets&id=t-18");
      // On a slow machine it may have come to its question first.
      await shows(".card", /Its driver has died|Replace the order of t-18/);
      stoppedLater(startWorker(store));
      await shows(".card", "Replace the order of t-18");
      await page.keyboard.press("u");
      await shows("tr", /t-17.*Waits for the signal/);
    });

    test("a long run is paged, and each step has its own values", async () => {
      const store = await newStore();
      await showcase(store, "sized", "long", 300, 1, 100_000);
      await inspect(store, "#/run?flow=sized&id=long");
      await shows(".visits", "×300");
      await page.keyboard.press("/");
      await page.keyboard.type("101\n");
      await shows(".step .sides", "Input200Output400");
      await page.keyboard.press("k");
      await shows(".step .sides", "Input201Output402");
      await page.getByRole("link", { name: "Earlier" }).click();
      await shows(".step .facts", "Step 99");
      await page.locator(".whole summary").first().click();
      await press("Show more (950 left)");
      await shows(".whole", "Show more (900 left)");
      await page.reload();
      await shows(".whole", "Show more (950 left)");
    });
  });
}

test("nested flows, a retry storm, a slow item and a prompt are all shown", async () => {
  const store = STORES.SQLite();
  await showcase(store, "research", "tides", "secret tides");
  await inspect(store);
  await shows("tr", /403 Forbidden.*1,260 tokens/);
  await page.getByRole("link", { name: "team=science" }).click();
  await page.getByRole("link", { name: "tides" }).click();
  await shows(".step .failure", "403 Forbidden");
  await shows('.node[aria-label="write/Draft"]', "×3");
  await shows('.node[aria-label="Digest/clean"]', "×2");
  await shows("a.row.inner", "item 17");

  const boxes = await page
    .locator(".node:not(.group)")
    .evaluateAll((all) => all.map((node) => node.querySelector(".box").getBoundingClientRect().toJSON()));
  const overlaps = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  assert.equal(boxes.length, 8);
  assert.ok(!boxes.some((a) => boxes.some((b) => overlaps(a, b))));

  await page.locator("a.row.inner", { hasText: "5 failed" }).click();
  await page.getByRole("link", { name: "Failed (5)" }).click();
  await shows(".entry", "429 Too Many Requests");
  await node("write/Draft").press("Enter");
  await shows(".found", "is in 3 steps");
  await shows(".turn", "systemYou write short, plain reports.");
  assert.deepEqual([await page.locator("del").textContent(), await page.locator("ins").textContent()], ["2", "3"]);
});

test("everything from a run stays text, and fits a narrow window", async () => {
  const [store, markup] = [STORES.SQLite(), `<img src=x onerror="alert(1)"><b>&amp;#?/${"w".repeat(80)}`];
  await tickets(store, "submit", markup, `broken ${markup}`);
  stoppedLater(startWorker(store));
  await page.setViewportSize({ width: 360, height: 700 });
  await inspect(store);
  const check = async () => {
    assert.equal(await page.locator("main :is(img, b)").count(), 0);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  };
  await shows("td.why", markup);
  await check();
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await shows(".card", markup);
  await page.keyboard.press("k");
  await shows(".change", markup);
  await check();
});

test("the theme outlasts a reload", async () => {
  const store = STORES.SQLite();
  await tickets(store, "list");
  await inspect(store);
  await press("Use the dark theme");
  await page.reload();
  await page.locator('html[data-theme="dark"]').waitFor();
});

test("a recording, a file of version 1 and --read-only offer no acts", async () => {
  const [recording, old, store] = [join(folder, "run.jsonl"), join(folder, "old.db"), STORES.SQLite()];
  const acts = () =>
    page
      .locator("main")
      .getByRole("button", { name: /Fork|Cancel|Answer|Try again|Yes/ })
      .count();
  await showcase(recording, "recording", "the tides");
  await inspect(recording);
  await shows(".step h2", "publish");
  await shows('.node[aria-label="write/Draft"]', "×3");
  assert.equal(await acts(), 0);

  await copyFile(new URL("../../tests/fixtures/format-1.db", import.meta.url), old);
  await inspect(old);
  await page.locator("tr", { hasText: "Asks" }).locator("a.id").first().click();
  await shows(".waits", "an older format");
  await shows(".graph", "No graph is stored");
  assert.equal(await acts(), 0);

  await showcase(store, "research", "hush", "a secret");
  await inspect(store, "#/run?flow=research&id=hush", "--read-only");
  await shows(".step h2", "publish");
  await shows(".waits", "--read-only");
  assert.equal(await acts(), 0);
});

test("the manual's commands lead to its picture", async () => {
  const store = STORES.SQLite();
  await tickets(store, "submit", "t-17", BROKEN);
  stoppedLater(startWorker(store));
  await page.setViewportSize({ width: 1280, height: 1020 });
  await inspect(store);
  await shows("tr", "Asks");
  await page.getByRole("link", { name: "t-17" }).click();
  await page.locator("a.row", { hasText: "FindCustomer + FindOrder" }).click();
  await shows(".change", "the order of t-17");
  assert.deepEqual(await texts(".node.current .name"), ["Approve"]);
  const path = process.env.INSPECTOR_SCREENSHOT;
  await page.mouse.move(0, 0);
  if (path) await page.screenshot({ path, fullPage: true });
});

test("a missing run gets a next step", async () => {
  const store = STORES.SQLite();
  await tickets(store, "list");
  await inspect(store, "#/run?flow=tickets&id=t-17");
  await shows(".problem", /does not exist.*Check the address/);
  await tickets(store, "submit", "t-17", BROKEN);
  await shows(".card", "no driver has come");
});

test("a Postgres database is given no schema, and a foreign or newer one is refused", async () => {
  const store = await postgres.newDatabase();
  await assert.rejects(startInspector(store), /has no schema `pocketflow`/);
  assert.equal(await postgres.sql(store, "SELECT count(*) FROM pg_namespace WHERE nspname = 'pocketflow'"), "0");
  await postgres.sql(store, "CREATE SCHEMA pocketflow; CREATE TABLE pocketflow.notes ()");
  await assert.rejects(startInspector(store), /not a pocketflow store/);
  await postgres.sql(store, "DROP SCHEMA pocketflow CASCADE");
  await tickets(store, "list");
  await postgres.sql(store, "UPDATE pocketflow.format SET version = 99");
  await assert.rejects(startInspector(store), /format version 99/);
});

test("a Postgres role that can only read is enough to look", async () => {
  const store = await postgres.newDatabase();
  await showcase(store, "research", "tides", "the tides");
  const grants =
    "GRANT USAGE ON SCHEMA pocketflow TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA pocketflow TO reader";
  await postgres.sql(store, `CREATE ROLE reader LOGIN; ${grants}`);
  await inspect(store.replace("user=test", "user=reader"), "", "--read-only");
  await shows(".tabs a", "Finished1");
  await page.getByRole("link", { name: "tides" }).click();
  await node("write/Draft").click();
  await shows(".change", "rounds");
});
