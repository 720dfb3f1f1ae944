// Times how long the page takes to open large cases, beside small ones. It is no test.
// An argument picks one part: `watch`, `lists` or `runs`.
// ../src/README.md has the command and the figures.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { copies, showcase, sqlite, startInspector, startPostgres } from "./programs.js";

const ROUNDS = 5;
const RUNS = 1_000_000;

const folder = await mkdtemp(join(tmpdir(), "inspect-measure-"));
const [browser, postgres] = [
  await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" }),
  await startPostgres(),
];
const STORES = {
  SQLite: { make: (name) => join(folder, `${name}.db`), sql: sqlite },
  Postgres: { make: () => postgres.newDatabase(), sql: postgres.sql },
};

/** The milliseconds from opening an address, on an inspector that has just started, until each selector matches. */
async function open(store, address, selectors) {
  const [inspector, page] = [await startInspector(store), await browser.newPage()];
  await page.addInitScript((selectors) => {
    const seen = (selector) =>
      new Promise((resolve) => {
        const look = () => document.querySelector(selector) && resolve(performance.now());
        new MutationObserver(look).observe(document, { subtree: true, childList: true, attributes: true });
      });
    window.times = Promise.all(selectors.map(seen));
  }, selectors);
  await page.goto(inspector.url + address);
  const times = await page.evaluate(() => window.times);
  await Promise.all([page.close(), inspector.kill()]);
  return times;
}

/** Opens the two cases in turn, so that other load on the machine falls on both. */
async function compare(title, small, large, parts) {
  const times = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [at, [store, address]] of [small, large].entries())
      times[at].push(await open(store, address, Object.values(parts)));
  }
  Object.keys(parts).forEach((part, at) =>
    report(
      `${title}, ${part}`,
      times.map((rounds) => rounds.map((round) => round[at])),
    ),
  );
}

function report(title, times) {
  const [a, b] = times.map((rounds) => rounds.sort((a, b) => a - b)[ROUNDS >> 1]);
  console.log(`${title}: ${a.toFixed(1)} ms, ${b.toFixed(1)} ms, ratio ${(b / a).toFixed(2)}`);
}

/** Makes the requests of a page that follows a run, once a second, until the function that it gives is called. */
function askLikeAPage(url, id) {
  const get = async (name, more = "") => (await fetch(`${url}api/${name}?flow=sized&id=${id}${more}`)).json();
  let isStopped = false;
  const asking = (async () => {
    while (!isStopped) {
      const { last } = await get("run");
      if (last)
        await Promise.all([
          get("timeline", `&to=${last}`),
          get("step", `&step=${last}`),
          get("tally"),
          get("value", `&of=state&step=${last - 1}`),
        ]);
      await sleep(1000);
    }
  })();
  return () => ((isStopped = true), asking);
}

/** Times a run that saves steps as fast as it can, alone and watched. A browser would take its cores. */
async function watch(kind, store) {
  await showcase(store, "sized", "first", 1, 1, 0);
  const [inspector, times] = [await startInspector(store), [[], []]];
  for (let round = 0; round < 2 * ROUNDS; round++) {
    const [began, stop] = [performance.now(), round % 2 ? askLikeAPage(inspector.url, `busy-${round}`) : () => {}];
    await showcase(store, "sized", `busy-${round}`, kind === "SQLite" ? 20_000 : 3_000, 1, 0);
    times[round % 2].push(performance.now() - began);
    await stop();
  }
  await inspector.kill();
  report(`${kind}, a run that is watched`, times);
}

/** Times the request that first fills each list. A browser's own time would hide a difference. */
async function lists(kind, make, sql) {
  const inspectors = [];
  for (const count of [10_000, RUNS]) {
    const store = await make(`list-${count}`);
    await showcase(store, "sized", "small", 1, 1, 0);
    await sql(store, copies(count - 1)[kind]);
    inspectors.push(await startInspector(store));
  }
  const filters = ["", "flow=sized", "status=failed", "status=paused", "tag=tenant%3Dacme", "group=acme"];
  const searches = ["search=r-", "search=r-12", "search=r-9998-acme", "search=r-1&status=failed"];
  for (const request of [...[...filters, ...searches].map((fields) => `runs?${fields}`), "counts"]) {
    const times = [[], []];
    for (let round = 0; round < 2 * ROUNDS; round++) {
      const began = performance.now();
      const reply = await fetch(`${inspectors[round % 2].url}api/${request}`);
      const text = await reply.text();
      if (!reply.ok) throw new Error(text);
      times[round % 2].push(performance.now() - began);
    }
    report(`${kind}, 1,000,000 runs, ${request}`, times);
  }
  await Promise.all(inspectors.map((inspector) => inspector.kill()));
}

try {
  for (const [kind, { make, sql }] of Object.entries(STORES)) {
    const wants = (part) => [undefined, part].includes(process.argv[2]);
    if (wants("watch")) await watch(kind, await make("watched"));
    if (wants("lists")) await lists(kind, make, sql);
    if (!wants("runs")) continue;

    const store = await make("sized");
    const sizes = {
      short: [100, 1, 0],
      long: [100_000, 1, 0],
      few: [1, 10, 0],
      many: [1, 10_000, 0],
      light: [2, 1, 1000],
      heavy: [2, 1, 10_000_000],
    };
    for (const [id, size] of Object.entries(sizes)) await showcase(store, "sized", id, ...size);
    const run = (id, more = "") => [store, `#/run?flow=sized&id=${id}${more}`];
    const opened = { "timeline and step": ".panes:has(a.row):has(.entry)" };
    await compare(`${kind}, 100,000 steps`, run("short"), run("long"), {
      ...opened,
      visits: ".graph:has(.visited) header .hint:empty",
    });
    await compare(`${kind}, step 10 of 100,000`, run("short", "&step=10"), run("long", "&step=10"), opened);
    await compare(`${kind}, 10,000 items`, run("few"), run("many"), opened);
    await compare(`${kind}, 10 MB of state`, run("light"), run("heavy"), { ...opened, diff: ".change" });
  }
} finally {
  await Promise.all([browser.close(), postgres.stop()]);
  await rm(folder, { recursive: true });
}
