// The page, in Chromium, against real servers and a scripted model. Run with `.ci/browser`.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, afterEach, before, beforeEach, it } from "node:test";
import { chromium } from "playwright-core";
import { startPostgres } from "../../../pocketflow-inspect/browser/programs.js";
import { startModel } from "../../review_server/browser/servers.js";

let browser, folder, model, server, servers, context, page, faults;

const test = (name, body) => it(name, { timeout: 180_000 }, body);

async function start({ port = "0", db = join(folder, "chats.db") } = {}) {
  const words = ["--port", port, "--db", db, "--notes", join(folder, "notes"), "--model-calls", "1"];
  const child = spawn(join(process.env.BUILT, "examples/assistant"), words, {
    // Nothing is inherited, so that no key or proxy of the user's takes part.
    env: { LLM_BASE_URL: `${model.url}/v1`, LLM_MODEL: "mock" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exit = once(child, "exit");
  const kill = () => (child.kill("SIGKILL"), exit);
  servers.push(kill);
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exit]);
  return { url: /^listening on (\S+)$/.exec(line)[1], kill };
}

async function open(url) {
  const tab = await context.newPage();
  tab.setDefaultTimeout(90_000);
  tab.on("pageerror", (error) => faults.push(error.message));
  tab.on("console", (said) => said.text().includes("Content Security Policy") && faults.push(said.text()));
  await tab.goto(url);
  return tab;
}

before(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
});
after(() => browser.close());

beforeEach(async () => {
  [folder, model] = [await mkdtemp(join(tmpdir(), "assistant-page-")), await startModel()];
  [servers, faults] = [[], []];
  server = await start();
  context = await browser.newContext({ viewport: { width: 1000, height: 720 } });
  page = await open(server.url);
});

afterEach(async () => {
  model.close();
  await Promise.all(servers.map((kill) => kill()));
  await context.close();
  await rm(folder, { recursive: true });
  assert.deepEqual(faults, []);
});

/** Waits until the elements that `selector` finds have exactly these texts, apart from empty ones. */
async function shows(selector, texts, tab = page) {
  const read = (selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent).filter(Boolean);
  const [expected, deadline] = [[texts].flat(), Date.now() + 90_000];
  for (;;) {
    const found = await tab.evaluate(read, selector);
    if (JSON.stringify(found) === JSON.stringify(expected)) return;
    if (Date.now() > deadline) assert.deepEqual(found, expected);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
}

const LINES = "#log > *";

async function write(text, tab = page) {
  await tab.getByLabel("Message", { exact: true }).fill(text);
  await tab.keyboard.press("Enter");
}

/** Has the model call these tools, each given as its name and its arguments. */
function useTools(call, ...uses) {
  const tool_calls = uses.map(([name, value], index) => {
    return { index, id: `call_${index}`, type: "function", function: { name, arguments: JSON.stringify(value) } };
  });
  call.response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { tool_calls } }] })}\n\n`);
  call.finish("", "tool_calls");
}

test("a reply streams, and a reload or a second tab shows it once", async () => {
  await write("Hello");
  const call = await model.nextCall();
  call.say("One ");
  await shows(LINES, ["Hello", "One "]);
  await shows("#status", "Thinking");
  await page.reload();
  const second = await open(page.url());
  call.finish("two");
  for (const tab of [page, second]) {
    await shows(LINES, ["Hello", "One two"], tab);
    await shows("#status", "Ready", tab);
  }
});

test("a message steers a reply, and Escape stops one", async () => {
  await write("Tell me of Rome");
  (await model.nextCall()).say("Rome is");
  await shows(LINES, ["Tell me of Rome", "Rome is"]);
  await write("No, Oslo");
  (await model.nextCall()).say("Oslo is");
  await shows(LINES, ["Tell me of Rome", "No, Oslo", "Oslo is"]);
  await page.keyboard.press("Escape");
  await shows(LINES, ["Tell me of Rome", "No, Oslo", "You stopped this."]);
  await shows("#status", "Stopped");
  await write("Thanks");
  (await model.nextCall()).finish("Welcome");
  await shows(".reply", "Welcome");
});

test("each call that needs approval gets its own, also across a restart", async () => {
  await write("What is 6 times 7? Note the tea and the house.");
  const notes = [["save_note", { text: "Buy tea" }], ["save_note", { text: "Sell the house" }]];
  useTools(await model.nextCall(), ["calculate", { expression: "6 * 7" }], ...notes, ["calculate", {}]);
  await shows(".call button", ["Approve", "Decline", "Approve", "Decline"]);
  await shows("#status", "Waiting for your approval");
  await shows(".result:not(:has(button))", ["42", "Failed."]);
  if (process.env.ASSISTANT_SCREENSHOT) await page.screenshot({ path: process.env.ASSISTANT_SCREENSHOT });
  await page.locator(".call", { hasText: "house" }).getByText("Decline").press("Enter");
  await shows(".call button", ["Approve", "Decline"]);
  await server.kill();
  await start({ port: new URL(server.url).port });
  await page.getByRole("button", { name: "Approve" }).press("Enter");
  (await model.nextCall()).finish("It is 42.");
  await shows(".reply", "It is 42.");
  const wrong = 'Error: the arguments of "calculate" are wrong: missing field `expression`';
  await shows(".result", ["42", "The note is saved.", "The user declined this call.", wrong]);
  const files = await readdir(join(folder, "notes"));
  assert.deepEqual(await Promise.all(files.map((name) => readFile(join(folder, "notes", name), "utf8"))), ["Buy tea"]);
});

test("Stop withdraws a question, and keeps the call that has finished", async () => {
  await write("Go");
  useTools(await model.nextCall(), ["calculate", { expression: "1 + 1" }], ["save_note", { text: "Two" }]);
  await shows("#status", "Waiting for your approval");
  // Once the run has paused, the other call has ended.
  const paused = await fetch(`${server.url}/chats/${new URL(page.url()).hash.slice(1)}/events`);
  let told = "";
  for await (const text of paused.body.pipeThrough(new TextDecoderStream())) {
    if (/"asked".*"paused"/s.test((told += text))) break;
  }
  await page.getByRole("button", { name: "Stop" }).click();
  await shows(".result", ["2", "The user interrupted this call."]);
  await shows("#status", "Stopped");
  assert.ok(!(await readdir(folder)).includes("notes"));
});

test("killing the server in the middle of a reply loses nothing and repeats nothing", async () => {
  await write("Hello");
  (await model.nextCall()).say("Half a");
  await shows(LINES, ["Hello", "Half a"]);
  await server.kill();
  await shows("#status", "Reconnecting");
  await start({ port: new URL(server.url).port });
  (await model.nextCall()).finish("A whole reply");
  await shows(LINES, ["Hello", "A whole reply"]);
  await shows("#status", "Ready");
});

test("a message whose response is lost counts once", async () => {
  model.always((call) => call.finish("Hi"));
  await page.route("**/message", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await write("Hello");
  await shows("#error", "Not sent: the server did not answer");
  await shows(LINES, ["Hello", "Hi"]);
  await page.keyboard.press("Enter");
  await page.waitForFunction(() => !document.querySelector("#text").value);
  await write("Bye");
  await shows(LINES, ["Hello", "Hi", "Bye", "Hi"]);
});

test("it says when it retries, and why it has failed", async () => {
  await page.evaluate(() => {
    const status = document.querySelector("#status");
    window.said = [];
    new MutationObserver(() => said.push(status.textContent)).observe(status, { childList: true });
  });
  await write("Hello");
  (await model.nextCall()).response.writeHead(503).end("busy");
  (await model.nextCall()).refuse("no such model");
  await shows("#status", "Failed. Send a message to try again.");
  assert.match(await page.textContent(".failure"), /no such model/);
  assert.match((await page.evaluate(() => said)).join("\n"), /^Retrying: .*503/m);
  await write("Again");
  (await model.nextCall()).finish("Hi");
  await shows(".reply", "Hi");
});

test("on a phone, markup stays text and long words fit, in every chat", async () => {
  await page.setViewportSize({ width: 360, height: 640 });
  const markup = `<img src="/x" onerror="document.title='ran'"><b>é 🦀</b>`;
  await write(markup);
  useTools(await model.nextCall(), ["save_note", { text: markup + "w".repeat(300) }], [markup, {}]);
  await page.getByRole("button", { name: "Decline" }).click();
  (await model.nextCall()).finish(markup);
  await shows(".reply", markup);

  await page.getByRole("button", { name: "New chat" }).click();
  await shows(LINES, []);
  await page.getByRole("button", { name: "Chats", exact: true }).click();
  await page.getByRole("link", { name: markup }).click();
  await shows(".reply", markup);
  assert.equal(await page.locator("body :is(img, b)").count(), 0);
  const widths = await page.evaluate(() => [document.documentElement.scrollWidth, log.scrollWidth]);
  assert.deepEqual(widths, [360, 360]);
});

test("another site's request, a form and an empty message are refused", async () => {
  const send = async (headers, text) =>
    (await fetch(`${server.url}/chats/a/message`, { method: "POST", headers, body: JSON.stringify({ key: "k", text }) })).status;
  const json = { "Content-Type": "application/json" };
  assert.equal(await send({ ...json, Origin: "http://localhost:1" }, "Hi"), 403);
  assert.equal(await send({}, "Hi"), 415);
  assert.equal(await send(json, " "), 422);
  assert.deepEqual(await (await fetch(`${server.url}/chats`)).json(), { chats: [], next: null });
});

test("two servers on Postgres share the conversations and one limit on the model", async () => {
  const postgres = await startPostgres();
  try {
    const db = await postgres.newDatabase();
    const [one, two] = [await start({ db }), await start({ db })];
    const [first, second] = [await open(`${one.url}/#a`), await open(`${two.url}/#b`)];
    await write("First", first);
    const call = await model.nextCall();
    await write("Second", second);
    await shows(LINES, "Second", second);
    const watcher = await open(`${two.url}/#a`);
    call.say("One");
    await shows(LINES, ["First", "One"], watcher);
    assert.equal(await second.textContent("#status"), "Queued");
    await watcher.getByRole("button", { name: "Stop" }).click();
    await shows("#status", "Stopped", first);
    (await model.nextCall()).finish("Two");
    await shows(LINES, ["Second", "Two"], second);
    await shows("#chats a", ["Second", "First"], first);
  } finally {
    await Promise.all(servers.map((kill) => kill()));
    await postgres.stop();
  }
});
