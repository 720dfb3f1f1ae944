// @ts-check
// Browsers allow about six connections to a server, across all tabs. So only the open task of a
// visible tab has a stream, and the queue is polled. That task's id is the URL's fragment.

/**
 * @typedef {keyof typeof LABELS} Status
 * @typedef {{task_id: string, status: Status, data: string}} Task
 * @typedef {object} Update One event of a stream.
 * @property {Status} status
 * @property {string} [data] The submitted text.
 * @property {string} [draft] The whole draft so far.
 * @property {string} [token] The next piece of the draft.
 * @property {string} [output_to_review]
 * @property {string} [question_id]
 * @property {string} [final_result]
 * @property {string} [error]
 */

const LABELS = {
  pending: "Queued",
  running: "Drafting",
  waiting_for_review: "Waiting for review",
  processing_feedback: "Saving your answer",
  completed: "Approved",
  failed: "Failed",
};
const POLL_MS = 3000;
const RECONNECT_MS = 1000;
const PREVIEW_LENGTH = 200;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const form = /** @type {HTMLFormElement} */ (element("compose"));
const input = /** @type {HTMLTextAreaElement} */ (element("text"));
const openId = () => location.hash.slice(1);

/** The queue's rows, by task id. @type {Map<string, HTMLLIElement>} */
const rows = new Map();
/** The question that the draft on screen belongs to. @type {string | undefined} */
let question;
let stream = new AbortController();
let newestPoll = 0;
/** @type {Task[] | undefined} The queue as it was last drawn. */
let queue;

// Talking to the server

/** An error status, as opposed to no answer at all. */
class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} [options] */
async function request(path, options) {
  const response = await fetch(path, { cache: "no-store", ...options });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? `the server answered ${response.status}`);
}

/** @param {string} path @param {object} body */
function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/**
 * The events of a task. `EventSource` would not tell an unknown task from a server that is down.
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Update>}
 */
async function* updates(id, signal) {
  const { body } = await request(`/stream/${encodeURIComponent(id)}`, { signal });
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      signal.throwIfAborted();
      if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  }
}

/** @param {unknown} error */
const reason = (error) => (error instanceof Refusal ? error.message : "the server did not answer");

// Drawing. Text only ever enters the page as text nodes.

/**
 * Leaves equal text alone, which keeps a selection and spares a screen reader the repeat.
 * @param {Element} target
 * @param {string} text
 */
function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** @param {HTMLElement} badge @param {Status} [status] */
function drawBadge(badge, status) {
  badge.dataset.status = status ?? "";
  write(badge, status ? LABELS[status] : "");
}

/** @param {string} [id] The question that the buttons answer, if any. */
function offer(id) {
  question = id;
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  element("approve").ariaDisabled = element("reject").ariaDisabled = String(id === undefined);
}

/** @param {Update} update */
function drawUpdate(update) {
  const draft = element("draft");
  const whole = update.final_result ?? update.output_to_review ?? update.draft;
  if (whole !== undefined) write(draft, whole);
  if (update.token !== undefined) draft.append(update.token);
  if (update.data !== undefined) write(element("message"), update.data);
  if (update.error !== undefined) write(element("review-error"), update.error);
  element("task").dataset.status = update.status;
  drawBadge(element("status"), update.status);
  offer(update.status === "waiting_for_review" ? update.question_id : undefined);
}

/** @param {Task} task */
function newRow(task) {
  const row = document.createElement("li");
  const link = row.appendChild(document.createElement("a"));
  link.href = `#${task.task_id}`;
  link.appendChild(document.createElement("bdi")).append(task.data.slice(0, PREVIEW_LENGTH));
  link.appendChild(document.createElement("span")).className = "badge";
  return row;
}

/**
 * Changes rows in place, so that a poll moves neither the focus nor the scroll position.
 * @param {Task[]} tasks
 */
function drawQueue(tasks) {
  queue = tasks;
  const ids = new Set(tasks.map((task) => task.task_id));
  for (const [id, row] of rows) {
    if (ids.has(id)) continue;
    row.remove();
    rows.delete(id);
  }
  for (const task of tasks) {
    const row = rows.get(task.task_id) ?? element("queue").appendChild(newRow(task));
    rows.set(task.task_id, row);
    row.ariaCurrent = String(task.task_id === openId());
    drawBadge(/** @type {HTMLElement} */ (row.querySelector(".badge")), task.status);
  }
  const waiting = tasks.filter((task) => task.status === "waiting_for_review");
  write(element("count"), `${waiting.length.toLocaleString("en")} waiting`);
  element("empty").hidden = tasks.length > 0;

  const place = tasks.findIndex((task) => task.task_id === openId());
  const next = [...tasks.slice(place + 1), ...tasks.slice(0, Math.max(place, 0))].find(
    (task) => task.status === "waiting_for_review",
  );
  element("next").hidden = !next;
  if (next) element("next").setAttribute("href", `#${next.task_id}`);
}

// Behaviour

async function refreshQueue() {
  const poll = ++newestPoll;
  try {
    const { tasks } = await (await request("/tasks")).json();
    if (poll !== newestPoll) return;
    drawQueue(tasks);
    write(element("connection"), "");
  } catch (error) {
    if (poll === newestPoll) write(element("connection"), `Reconnecting: ${reason(error)}`);
  }
}

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Shows the open task until it ends, connecting again whenever the stream breaks. */
async function follow() {
  stream.abort();
  stream = new AbortController();
  const { signal } = stream;
  offer(undefined);
  while (openId() && !document.hidden && !signal.aborted) {
    try {
      let status;
      for await (const update of updates(openId(), signal)) {
        drawUpdate(update);
        if (update.status !== status) refreshQueue();
        status = update.status;
      }
      if (status === "completed" || status === "failed") return;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && error.status < 500) {
        element("task").hidden = true;
        drawBadge(element("status"), undefined);
        write(element("review-error"), `Cannot open this task: ${error.message}`);
        return;
      }
    }
    offer(undefined);
    refreshQueue();
    await sleep(RECONNECT_MS);
  }
}

function openTask() {
  for (const id of ["message", "draft", "review-error"]) write(element(id), "");
  drawBadge(element("status"), undefined);
  element("task").dataset.status = "";
  element("task").hidden = !openId();
  element("nothing").hidden = Boolean(openId());
  element(openId() ? "review-title" : "text").focus();
  // The link to the next task must be right before the server replies.
  if (queue) drawQueue(queue);
  follow();
  refreshQueue();
}

async function submit() {
  if (input.readOnly) return;
  input.readOnly = true;
  write(element("compose-error"), "");
  try {
    const { task_id } = await (await post("/submit", { data: input.value })).json();
    input.value = "";
    location.hash = task_id;
  } catch (error) {
    write(element("compose-error"), `Could not submit: ${reason(error)}`);
  } finally {
    input.readOnly = false;
  }
}

/** @param {"approved" | "rejected"} feedback */
async function answer(feedback) {
  if (question === undefined) return;
  const id = openId();
  // With the question's id, the answer cannot apply to a draft that this person has not seen.
  const body = { feedback, question_id: question };
  offer(undefined);
  write(element("review-error"), "");
  try {
    await post(`/feedback/${encodeURIComponent(id)}`, body);
  } catch (error) {
    if (id !== openId()) return;
    write(element("review-error"), `Could not answer: ${reason(error)}`);
    // A new stream starts with the current status.
    follow();
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
input.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
element("approve").addEventListener("click", () => answer("approved"));
element("reject").addEventListener("click", () => answer("rejected"));
addEventListener("hashchange", openTask);
document.addEventListener("visibilitychange", follow);

openTask();
for (;;) {
  await sleep(POLL_MS);
  if (!document.hidden) await refreshQueue();
}
