// Large, old and absent stores, and the views that set runs beside each other.

import assert from "node:assert/strict";
import { copyFile, readFile, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe } from "node:test";
import { fileURLToPath } from "node:url";

import { copies, showcase, sqlite, startInspector, tickets, trimmedShowcase } from "./programs.js";
import { BROKEN, STORES, folder, inspect, node, page, postgres, press, shows, test, texts } from "./setup.js";

const fixture = (name) => fileURLToPath(new URL(`../../tests/fixtures/${name}`, import.meta.url));

for (const [kind, newStore] of Object.entries(STORES)) {
  describe(`on ${kind}`, () => {
    test("a search among failed runs gives every match in pages, and a whole id is found in any flow", async () => {
      const [store, long] = [await newStore(), "support-ticket-2026-12-31-0001"];
      await showcase(store, "sized", "small", 1, 1, 0);
      await (kind === "SQLite" ? sqlite : postgres.sql)(store, copies(1000)[kind]);
      await tickets(store, "submit", `${long} `, BROKEN);
      await inspect(store);
      await page.getByRole("link", { name: "Failed" }).click();
      await page.getByLabel("Find an id").fill("acme");
      const more = page.getByRole("link", { name: "More" });
      await more.waitFor();
      const found = await texts("a.id");
      await more.click();
      await shows("tbody tr:last-child", "r-10-acme");
      assert.equal(await page.evaluate(() => scrollY), 0);
      const failed = Array.from({ length: 100 }, (_, at) => 1000 - 10 * at);
      const wanted = failed.filter((number) => number % 3).map((number) => `r-${number}-acme`);
      assert.deepEqual([...found, ...(await texts("a.id"))], wanted);

      await page.evaluate(() => (location.hash = "#/runs?flow=sized"));
      await shows(".flows [aria-current]", "sized");
      await page.getByLabel("Find an id").fill(`${long} `);
      await shows("tbody tr:only-child", long);
      const cell = page.locator("td.run");
      assert.ok(await cell.evaluate((cell) => cell.scrollWidth <= cell.clientWidth), "the id is clipped");
      await page.getByLabel("Find an id").fill("r-1");
      await page.getByLabel("Tag").fill("tenant=acme");
      await page.locator("tbody tr:nth-child(3)").waitFor({ state: "detached" });
      await shows("tbody tr:nth-child(2)", "r-1000-acme");
      assert.deepEqual(await texts("a.id"), ["r-100-acme", "r-1000-acme"]);
    });

    test("a trimmed history says where it begins", async () => {
      const store = await newStore();
      await trimmedShowcase("10", store, "sized", "long", 200, 1, 0);
      await inspect(store, "#/run?flow=sized&id=long");
      await shows(".trimmed", "removed the steps before step 191");
      await shows("a.row", /^191Double/);
      await shows(".visits", "×10");
    });

    test("a state of 10 MB shows its changes and its parts", async () => {
      const store = await newStore();
      await showcase(store, "sized", "heavy", 2, 1, 10_000_000);
      await inspect(store, "#/run?flow=sized&id=heavy");
      await shows(".change", "steps_left");
      await page.locator(".whole summary").first().click();
      await shows(".whole", "Show more (99,950 left)");
      await press("Fork from here");
      await shows("dialog", "The state is large");
    });

    test("two runs stand side by side", async () => {
      const store = await newStore();
      for (const topic of ["tides", "secret"]) await showcase(store, "research", topic, topic);
      await inspect(store, "#/run?flow=research&id=secret", "--read-only");
      await press("Compare");
      await page.getByLabel("With another run").fill("tides");
      await page.keyboard.press("Enter");
      await shows("tr", /They part at publish.*took "default".*failed.*403/);
      await shows("tr", /Fetch\[0\].*text of tides, page 0.*text of secret, page 0/);
      await page.getByRole("link", { name: "Next" }).click();
      await shows(".pages", "Outputs 21 to 30 of 30");
    });
  });
}

test("two recordings stand side by side, and another kind of file is refused", async () => {
  const [old, recent, notes] = ["old.jsonl", "new.jsonl", "notes.txt"].map((name) => join(folder, name));
  await Promise.all([
    showcase(old, "recording", "tides"),
    showcase(recent, "recording", "tides"),
    writeFile(notes, "milk"),
  ]);
  await inspect(recent);
  for (const [file, words] of [
    [old, "The runs are the same."],
    [notes, "Cannot load the recording"],
  ]) {
    await press("Compare");
    await page.locator("input[type=file]").setInputFiles(file);
    await page.locator("dialog").getByRole("button", { name: "Compare" }).click();
    await shows(".comparison", words);
    await page.keyboard.press("u");
  }
});

test("an outage of the store is told over what was loaded, and passes by itself", async () => {
  const store = await postgres.newDatabase();
  await tickets(store, "submit", "t-17", BROKEN);
  await inspect(store, "#/run?flow=tickets&id=t-17");
  await shows(".card", "no driver has come");
  await postgres.pause();
  try {
    await shows("#outage", /Cannot read the store|slow to answer/);
    await shows("h1", "t-17");
  } finally {
    await postgres.resume();
  }
  await page.locator("#outage .problem").waitFor({ state: "detached", timeout: 120_000 });
  await press("Cancel run");
  await press("Cancel the run");
  await shows(".summary .badge", "Cancelled");
});

test("looking changes no store of an older format", async () => {
  for (const name of ["format-1.db", "format-2.db"]) {
    const copy = join(folder, name);
    await copyFile(fixture(name), copy);
    await inspect(copy);
    await shows(".frozen", "an older format");
    await page.locator("a.id").first().click();
    await shows("a.row", "Start");
    await page.evaluate(() => (location.hash = "#/fleet"));
    await shows(".tables", "No limit is in use");
    assert.deepEqual(await readFile(copy), await readFile(fixture(name)));
  }
  assert.deepEqual((await readdir(folder)).sort(), ["format-1.db", "format-2.db"]);

  const store = await postgres.newDatabase();
  await postgres.load(store, fixture("postgres-1.sql"));
  const before = await postgres.dump(store);
  await assert.rejects(startInspector(store), /format version 1, and must first be migrated/);
  assert.equal(await postgres.dump(store), before);
  await tickets(store, "list");
  await inspect(store);
  await page.locator("a.id").first().click();
  await shows(".step h2");
});

async function writeRecording(graph, entries) {
  const [file, head] = [join(folder, "made.jsonl"), { pocketflow_recording: 1, entries: entries.length, graph }];
  const timed = entries.map((entry, at) => ({ attempt: 1, began: at, took: 1, ...entry }));
  await writeFile(file, [head, ...timed].map((line) => `${JSON.stringify(line)}\n`).join(""));
  return file;
}

test("a fallback's value is named so, and `record` is advised only where it is lacking", async () => {
  const nodes = ["kept", "unkept"].map((name) => ({ kind: "exec", name }));
  const file = await writeRecording({ kind: "flow", name: "", nodes, edges: [] }, [
    { path: "kept", error: "busy", input: 1 },
    { path: "kept", error: "busy", attempt: 2 },
    { path: "kept", error: "busy", attempt: 3, output: 0, call: "fell_back", action: "default" },
    { path: "unkept", action: "default" },
  ]);
  await inspect(file);
  await shows(".step", "add record");
  await page.keyboard.press("k");
  await shows(".step h3", "Output of its fallback");
  assert.doesNotMatch(await page.locator(".step").textContent(), /add record/);
});

test("no two of a hundred nodes overlap, and the last can be chosen", async () => {
  const nodes = Array.from({ length: 100 }, (_, at) => ({ kind: "plain", name: `node_${at}` }));
  const edges = nodes.flatMap((_, from) => [
    { from, to: from < 99 ? from + 1 : "end", label: "default" },
    ...(from % 7 === 6 ? [{ from, to: from - 5, label: "again" }] : []),
    ...(from % 9 === 0 && from < 90 ? [{ from, to: from + 8, label: "skip" }] : []),
  ]);
  const entries = nodes.map(({ name }) => ({ path: name, action: "default" }));
  await inspect(await writeRecording({ kind: "flow", name: "", nodes, edges }, entries));
  await node("node_99").click();
  await shows(".found", "node_99 is in 1 step");
  const boxes = await page
    .locator(".node .box")
    .evaluateAll((all) => all.map((box) => box.getBoundingClientRect().toJSON()));
  const overlaps = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  assert.equal(boxes.length, 100);
  assert.ok(!boxes.some((a) => boxes.some((b) => overlaps(a, b))));
});
