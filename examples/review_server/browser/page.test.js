// The page, in Chromium, against the real server. Run with `.ci/browser`.

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, beforeEach, it } from "node:test";
import { chromium } from "playwright-core";
import { serve, startModel, startReviewServer } from "./servers.js";

const WAITING = "Waiting for review";
let browser, folder, model, server, context, page, faults;

/** A test that fails, rather than hangs, when the model is never called. */
const test = (name, body) => it(name, { timeout: 180_000 }, body);

async function start(port) {
  server = await startReviewServer({ db: join(folder, "tasks.db"), modelUrl: model.url, port });
}

before(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
});
after(() => browser.close());

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "review-page-"));
  model = await startModel();
  await start();
  context = await browser.newContext({ viewport: { width: 1000, height: 720 } });
  page = await context.newPage();
  faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  await page.goto(server.url);
});

afterEach(async () => {
  model.close();
  await server?.kill();
  await context?.close();
  await rm(folder, { recursive: true });
  assert.deepEqual(faults, []);
});

/** Waits until the element's text is exactly `text`. */
async function shows(selector, text, tab = page) {
  const exactly = new RegExp(`^${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`);
  await tab
    .locator(selector, { hasText: exactly })
    .waitFor()
    .catch(async () => assert.deepEqual(await tab.locator(selector).allTextContents(), [text]));
}

const focused = () => page.evaluate(() => document.activeElement.id);
const openId = () => new URL(page.url()).hash.slice(1);

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Submits through the page, and gives the model's call. */
async function submit(text) {
  await page.getByLabel("New message").fill(text);
  await press("Control+Enter");
  await shows("#message", text);
  return model.nextCall();
}

async function submitAndDraft(text, draft) {
  (await submit(text)).finish(draft);
  await shows("#status", WAITING);
}

function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return fetch(server.url + path, { method: "POST", headers, body: JSON.stringify(body) });
}

test("the keyboard alone submits, rejects and approves a streamed draft", async () => {
  await page.keyboard.type("Where is my parcel?");
  await press("Tab", "Enter");
  const first = await model.nextCall();
  first.say("It is ");
  await shows("#draft", "It is ");
  await shows("#status", "Drafting");
  assert.ok(await page.isDisabled("#approve"));
  first.finish("lost.");
  await shows("#status", WAITING);
  await shows("#draft", "It is lost.");

  await press("Tab", "Tab", "Enter");
  const second = await model.nextCall();
  second.say("It comes ");
  await shows("#draft", "It comes ");
  second.finish("today.");
  await shows("#status", WAITING);
  assert.equal(await focused(), "reject");

  await press("Shift+Tab", "Space");
  await shows("#status", "Approved");
  await shows("#draft", "It comes today.");
  await shows("#count", "0 waiting");
});

test("a reload keeps the task, whether drafting, waiting or approved", async () => {
  const call = await submit("Hello");
  call.say("One ");
  await shows("#draft", "One ");
  await page.reload();
  await shows("#draft", "One ");
  call.say("two ");
  await shows("#draft", "One two ");
  call.finish("three");
  await shows("#status", WAITING);
  await page.reload();
  await page.click("#approve");
  await shows("#status", "Approved");
  await page.reload();
  await shows("#message", "Hello");
  await shows("#draft", "One two three");
});

test("an open page carries on after the server is killed and restarted", async () => {
  const { port } = new URL(server.url);
  (await submit("Hello")).say("Half a");
  await shows("#draft", "Half a");
  await server.kill();
  await shows("#connection", "Reconnecting: the server did not answer");
  await start(port);
  const again = await model.nextCall();
  again.say("A whole ");
  await shows("#draft", "A whole ");
  again.finish("reply");
  await shows("#status", WAITING);

  await server.kill();
  await page.locator("#approve[aria-disabled=true]").waitFor();
  await start(port);
  await page.click("#approve");
  await shows("#status", "Approved");
  await shows("#draft", "A whole reply");
  await page.locator("#connection").waitFor({ state: "hidden" });
});

test("markup stays text in the message, the queue and the draft", async () => {
  const markup = `<img src="/x" onerror="document.title='ran'"><b>é 🦀</b> &amp;`;
  const call = await submit(markup);
  await shows("#queue bdi", markup);
  call.say(markup);
  await shows("#draft", markup);
  call.finish("\n\ndata: </p><script>1</script>");
  await page.click("#approve");
  await shows("#status", "Approved");
  await shows("#draft", `${markup}\n\ndata: </p><script>1</script>`);
  assert.equal(await page.locator("main :is(img, b, script)").count(), 0);
});

test("another site's page can neither submit nor approve", async (t) => {
  await submitAndDraft("Hello", "Hi");
  const id = openId();
  const site = await serve((_, response) => response.end("<!doctype html><title>Other</title>"));
  t.after(site.close);
  const other = await context.newPage();

  for (const [path, body] of [
    ["/submit", '{"data":"a=b"}'],
    [`/feedback/${id}`, '{"feedback":"approved"}'],
  ]) {
    const url = server.url + path;
    await other.goto(site.url);
    // With JSON's type, the browser asks first, and gets no leave to send.
    const asJson = other.evaluate(
      ([url, body]) =>
        fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body }),
      [url, body],
    );
    await assert.rejects(asJson, /Failed to fetch/);

    // A form is sent without asking, so the server itself must refuse it.
    await other.setContent(`<form method="post" action="${url}"><button>Send</button></form>`);
    const [response] = await Promise.all([other.waitForResponse(url), other.click("button")]);
    assert.equal(response.status(), 403);

    // So is JSON without its type. The page cannot read the answer; the tasks below tell.
    await other.waitForURL(url);
    await other.goto(site.url);
    await other.evaluate(
      ([url, body]) => fetch(url, { method: "POST", mode: "no-cors", body }).catch(() => {}),
      [url, body],
    );
  }

  const { tasks } = await (await fetch(`${server.url}/tasks`)).json();
  assert.deepEqual(tasks, [{ task_id: id, status: "waiting_for_review", data: "Hello" }]);
});

test("a second tab follows what the first one decides", async () => {
  await submitAndDraft("Hello", "Hi");
  const second = await context.newPage();
  await second.goto(page.url());
  await shows("#status", WAITING, second);
  await page.click("#approve");
  await shows("#status", "Approved", second);
  assert.ok(await second.isDisabled("#reject"));
});

test("a refused message is kept, with the reason", async () => {
  await page.keyboard.type("   ");
  await press("Control+Enter");
  const { error } = await (await post("/submit", { data: "   " })).json();
  await shows("#compose-error", `Could not submit: ${error}`);
  assert.equal(await page.inputValue("#text"), "   ");
});

test("a failed task and an unknown one say so", async () => {
  model.always((call) => call.refuse("no such model"));
  await page.keyboard.type("Hello");
  await press("Control+Enter");
  await shows("#status", "Failed");
  assert.match(await page.textContent("#notice"), /you can try again/);
  assert.match(await page.textContent("#cause"), /no such model/);
  await shows("#queue .badge", "Failed");
  model.always((call) => call.finish("Hi"));
  await page.getByRole("button", { name: "Try again" }).click();
  await shows("#status", WAITING);
  assert.equal(await page.textContent("#notice"), "");
  await page.goto(`${server.url}/#unknown`);
  await page.getByText("Cannot open this task").waitFor();
  assert.ok(await page.isHidden("#approve"));
});

test("a model that hangs is called slow, and its task can be cancelled", async () => {
  await page.clock.install();
  (await submit("Hello")).say("H");
  await shows("#draft", "H");
  assert.equal(await page.textContent("#notice"), "");
  await page.clock.fastForward(16_000);
  await page.getByText("This is slow").waitFor();
  await page.getByRole("button", { name: "Cancel" }).click();
  await shows("#status", "Cancelled");
  await page.getByText("Nothing to review.").waitFor();
  assert.equal(await page.textContent("#notice"), "");
});

test("a second window follows a failed task, and its stale cancel is refused", async () => {
  (await submit("Hello")).refuse("no such model");
  await shows("#status", "Failed");
  const second = await context.newPage();
  await second.goto(page.url());
  await shows("#status", "Failed", second);
  let hold;
  const held = new Promise((resolve) => (hold = resolve));
  await second.route("**/cancel/*", hold);
  await second.click("#cancel");
  const cancel = await held;

  await page.click("#retry");
  (await model.nextCall()).finish("Hi");
  await shows("#status", WAITING, second);
  const [response] = await Promise.all([second.waitForResponse("**/cancel/*"), cancel.continue()]);
  assert.equal(response.status(), 409);
  await page.click("#approve");
  await shows("#status", "Approved", second);
});

test("a cancelled task loses its half-written draft, and is still followed", async () => {
  (await submit("Hello")).say("Half a");
  await shows("#draft", "Half a");
  await page.click("#cancel");
  await shows("#status", "Cancelled");
  assert.equal(await page.textContent("#draft"), "");
  // It is refused until the worker has let go of the task.
  while ((await post(`/retry/${openId()}`, {})).status === 409);
  (await model.nextCall()).finish("Hi");
  await shows("#status", WAITING);
});

test("Cancel stays put as the draft grows, and a double click on it only cancels", async () => {
  const call = await submit("Hello");
  call.say("One");
  await shows("#draft", "One");
  const box = await page.locator("#cancel").boundingBox();
  call.say("\nmore".repeat(12));
  await shows("#draft", `One${"\nmore".repeat(12)}`);
  assert.deepEqual(await page.locator("#cancel").boundingBox(), box);

  // Requests are noted as the page makes them, so that none can be missed.
  await page.evaluate(() => {
    const send = fetch;
    window.posts = [];
    window.fetch = (path, options) => {
      if (options.method === "POST") posts.push(path);
      return send(path, options);
    };
  });
  await page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
  await shows("#status", "Cancelled");
  // The second click does nothing, neither there nor if Try again were under the pointer.
  for (const target of [box, await page.locator("#retry").boundingBox()]) {
    await page.mouse.move(target.x + target.width / 2, target.y + target.height / 2);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  }
  assert.deepEqual(await page.evaluate(() => posts), [`/cancel/${openId()}`]);
});

test("while the model is down, the page says that it is retrying, and why", async () => {
  model.always((call) => call.refuse("overloaded", 503, { "Retry-After": "60" }));
  await page.keyboard.type("Hello");
  await press("Control+Enter");
  await shows("#status", "Retrying");
  await shows("#queue .badge", "Retrying");
  await page.reload();
  await shows("#status", "Retrying");
  await page.locator("#notice", { hasText: "will be asked again" }).waitFor();
  await page.locator("#cause", { hasText: "overloaded" }).waitFor({ state: "attached" });
  await page.click("#cancel");
  await shows("#status", "Cancelled");
});

test("a rejected draft is gone while its task is queued, and marked if that fails", async () => {
  await page.clock.install();
  await submitAndDraft("Hello", "Poor");
  for (const data of ["One", "Two"]) await post("/submit", { data });
  const ahead = [await model.nextCall(), await model.nextCall()];
  await page.click("#reject");
  await shows("#status", "Queued");
  assert.equal(await page.textContent("#draft"), "");
  await page.clock.fastForward(16_000);
  await shows("#notice", "This task is waiting for its turn with the model.");

  ahead[0].finish("Done");
  (await model.nextCall()).refuse("no such model");
  await shows("#draft-title", "Rejected draft");
  await shows("#draft", "Poor");
  await page.click("#retry");
  (await model.nextCall()).finish("Good");
  await shows("#status", WAITING);
  await shows("#draft-title", "Reply");
});

test("an error about an answer goes when the task moves on", async () => {
  await submitAndDraft("Hello", "Hi");
  await page.route("**/feedback/*", (route) => route.abort());
  await page.click("#approve");
  await shows("#review-error", "Could not answer: the server did not answer");
  await post(`/feedback/${openId()}`, { feedback: "approved" });
  await shows("#status", "Approved");
  assert.equal(await page.textContent("#review-error"), "");
});

test("on a phone, the next task opens with its message in view", async () => {
  await page.setViewportSize({ width: 360, height: 640 });
  for (const number of [1, 2, 3, 4]) await submitAndDraft(`Message ${number}`, "more ".repeat(400));
  await shows("#count", "4 waiting");
  await page.click("#next");
  await shows("#message", "Message 1");
  await shows("#status", WAITING);
  const header = await page.locator("#standing").boundingBox();
  const { y, height } = await page.locator("#message").boundingBox();
  assert.ok(y >= header.y + header.height && y + height <= 640, `the message is at ${y}`);
});

test("a submission whose response is lost makes one task", async () => {
  model.always((call) => call.finish("Hi"));
  const lose = (route) => route.fetch().then(() => route.abort());
  await page.route("**/submit", lose, { times: 1 });
  await page.keyboard.type("Hello");
  await press("Control+Enter");
  await shows("#compose-error", "Could not submit: the server did not answer");
  await press("Control+Enter");
  await shows("#status", WAITING);
  assert.equal((await (await fetch(`${server.url}/tasks`)).json()).tasks.length, 1);
});

test("an answer that comes second gets plain words, which clear", async () => {
  await submitAndDraft("Hello", "Hi");
  const forestall = async (route) => {
    await post(`/feedback/${openId()}`, { feedback: "approved" });
    await route.continue();
  };
  await page.route("**/feedback/*", forestall);
  await page.click("#reject");
  await shows("#review-error", "Someone else answered that draft first.");
  await page.locator("#review-error").waitFor({ state: "hidden" });
});

test("on a phone, the status and the mark of a cut draft stay in view beside long texts", async () => {
  await page.setViewportSize({ width: 360, height: 640 });
  (await submit("word ".repeat(400).trim())).finish("more ".repeat(400), "length");
  await shows("#notice", "This draft was cut short at the length limit.");
  await page.locator("#approve").scrollIntoViewIfNeeded();
  await server.kill();
  await shows("#connection", "Reconnecting: the server did not answer");
  for (const selector of ["#status", "#notice", "#connection"]) {
    const { y, height } = await page.locator(selector).boundingBox();
    assert.ok(y >= 0 && y + height <= 640, `${selector} is at ${y}`);
  }
});

test("a queue of 1,000 tasks is listed, and worked through from the keyboard", async () => {
  model.always((call) => call.finish("Noted."));
  for (let number = 1; number <= 1000; number++) {
    const response = await post("/submit", { data: `Message ${number}` });
    assert.equal(response.status, 202, await response.text());
  }
  await shows("#count", "1,000 waiting");
  assert.equal(await page.locator("#queue li").count(), 1000);

  await press("Tab", "Tab", "Enter");
  // More tasks than the browser has connections, which a stream left open would use up.
  for (let number = 1; number <= 8; number++) {
    await shows("#message", `Message ${number}`);
    await shows("#status", WAITING);
    await press("Tab", "Tab", "Tab", "Enter");
  }
  await shows("#message", "Message 9");
  await press("Tab", "Enter");
  await shows("#count", "999 waiting");
});

test("the queue opens a task, and long words fit a phone's screen", async () => {
  const message = "My kettle arrived with a cracked lid. Can you send a new one?";
  const reply =
    "I am sorry about the lid. Please send us your order number and a photo of the crack, " +
    "and we will post a replacement.";
  await submitAndDraft("Do you ship to Iceland?", "We do.");
  await submitAndDraft(message, reply);
  await submitAndDraft("I was charged twice for one order.", "We will refund one charge.");
  const last = await submit("How do I descale the steel model?");
  await page.getByRole("link", { name: "My kettle" }).click();
  await shows("#draft", reply);
  await shows("[aria-current=true] bdi", message);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });

  last.finish("With vinegar.");
  await page.setViewportSize({ width: 360, height: 640 });
  await submitAndDraft("m".repeat(300), "w".repeat(300));
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});
