// @ts-check
// Browsers allow about six connections to a server, across all tabs. So only the open task of a
// visible tab has a stream, and the queue is polled. That task's id is the URL's fragment.

/**
 * @typedef {keyof typeof LABELS} Status
 * @typedef {{task_id: string, status: Status, data: string}} Task
 * @typedef {object} Update One event of a stream.
 * @property {Status} status
 * @property {string} version Names this state of the task.
 * @property {string} [retrying] Why the last try failed, if another will follow.
 * @property {string} [data] The submitted text.
 * @property {string} [draft] The whole draft so far.
 * @property {string} [token] The next piece of the draft.
 * @property {string} [output_to_review]
 * @property {string} [question_id]
 * @property {boolean} [cut_short]
 * @property {string} [final_result]
 * @property {string} [error]
 */

const LABELS = {
  pending: "Queued",
  running: "Drafting",
  retrying: "Retrying",
  waiting_for_review: "Waiting for review",
  processing_feedback: "Saving your answer",
  completed: "Approved",
  failed: "Failed",
  cancelled: "Cancelled",
};
/** @type {Partial<Record<Status, string>>} */
const NOTICES = {
  pending: "This task is waiting for its turn with the model.",
  retrying: "The model gave no draft, and will be asked again shortly. You can wait, or cancel.",
  failed: "The model did not write a new draft. Nothing is lost, and you can try again.",
};
const CUT_SHORT = "This draft was cut short at the length limit.";
const SLOW = "This is slow: the model has sent nothing for a while. You can wait, or cancel.";
const SLOW_MS = 15000;
const PASSING_MS = 6000;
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
/** The state of the open task that is on screen. @type {Update | undefined} */
let shown;
/** The version that the error on screen is about, if it holds for no other. @type {string | undefined} */
let errorVersion;
let stream = new AbortController();
let newestPoll = 0;
let slowTimer = 0;
let errorTimer = 0;
/** The last submission that got no answer. Sent again with its id, it makes no second task. */
let unsure = { data: "", task_id: "" };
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

/** @param {unknown} error */
const isConflict = (error) => error instanceof Refusal && error.status === 409;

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

/** Says what needs attention, and offers what can be done about it. @param {Update} [update] */
function drawNotice(update) {
  const status = update?.status;
  const cause = update?.error ?? update?.retrying;
  write(element("notice"), update?.cut_short ? CUT_SHORT : ((status && NOTICES[status]) ?? ""));
  write(element("cause"), cause ?? "");
  element("details").hidden = cause === undefined;
  element("retry").hidden = status !== "failed" && status !== "cancelled";
  element("cancel").hidden = !["pending", "running", "retrying", "failed"].includes(status ?? "");
  clearTimeout(slowTimer);
  if (status === "running") slowTimer = setTimeout(() => write(element("notice"), SLOW), SLOW_MS);
}

/**
 * @param {string} text
 * @param {{passes?: boolean, version?: string}} [until] It goes away by itself, or with that version.
 */
function drawError(text, { passes, version } = {}) {
  write(element("review-error"), text);
  errorVersion = version;
  clearTimeout(errorTimer);
  if (passes) errorTimer = setTimeout(drawError, PASSING_MS, "");
}

/** @param {Update} update */
function drawUpdate(update) {
  if (update.retrying !== undefined) update = { ...update, status: "retrying" };
  const isNews = update.status !== shown?.status;
  shown = update;
  const draft = element("draft");
  if (update.token !== undefined) draft.append(update.token);
  // A state that names no text has none, so a rejected or half-written draft does not linger.
  else if (update.status !== "processing_feedback") {
    write(draft, update.final_result ?? update.output_to_review ?? update.draft ?? "");
  }
  // Only a rejection has the model write again, so a failed task's last draft was rejected.
  const isRejected = update.status === "failed" && update.draft;
  write(element("draft-title"), isRejected ? "Rejected draft" : "Reply");
  if (update.data !== undefined) write(element("message"), update.data);
  if (errorVersion !== undefined && errorVersion !== update.version) drawError("");
  drawNotice(update);
  element("task").dataset.status = update.status;
  drawBadge(element("status"), update.status);
  offer(update.status === "waiting_for_review" ? update.question_id : undefined);
  if (isNews) refreshQueue();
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
    const isOpen = task.task_id === openId();
    row.ariaCurrent = String(isOpen);
    // Only a task's stream tells of its retries.
    const status = isOpen && shown?.status === "retrying" ? shown.status : task.status;
    drawBadge(/** @type {HTMLElement} */ (row.querySelector(".badge")), status);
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

/**
 * Shows the open task until it is approved. It connects again whenever the stream breaks, and
 * when that ends for a failed or cancelled task, which someone else may try again.
 */
async function follow() {
  stream.abort();
  stream = new AbortController();
  const { signal } = stream;
  offer(undefined);
  while (openId() && !document.hidden && !signal.aborted) {
    try {
      for await (const update of updates(openId(), signal)) drawUpdate(update);
      if (shown?.status === "completed") return;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && error.status < 500) {
        element("task").hidden = true;
        drawNotice(undefined);
        drawBadge(element("status"), undefined);
        drawError(`Cannot open this task: ${error.message}`);
        return;
      }
      refreshQueue();
    }
    offer(undefined);
    await sleep(RECONNECT_MS);
  }
}

function openTask() {
  shown = undefined;
  for (const id of ["message", "draft"]) write(element(id), "");
  drawError("");
  drawNotice(undefined);
  drawBadge(element("status"), undefined);
  element("task").dataset.status = "";
  element("task").hidden = !openId();
  element("nothing").hidden = Boolean(openId());
  element(openId() ? "review-title" : "text").focus();
  // The title sticks to the top, so the focus alone would leave the message under it.
  if (element("review").getBoundingClientRect().top < 0) element("review").scrollIntoView();
  // The link to the next task must be right before the server replies.
  if (queue) drawQueue(queue);
  follow();
  refreshQueue();
}

function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function submit() {
  if (input.readOnly) return;
  input.readOnly = true;
  write(element("compose-error"), "");
  if (unsure.data !== input.value) unsure = { data: input.value, task_id: newId() };
  try {
    const { task_id } = await (await post("/submit", unsure)).json();
    unsure = { data: "", task_id: "" };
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
  const version = shown?.version;
  offer(undefined);
  drawError("");
  try {
    await post(`/feedback/${encodeURIComponent(id)}`, body);
  } catch (error) {
    if (id !== openId()) return;
    if (isConflict(error)) drawError("Someone else answered that draft first.", { passes: true });
    else drawError(`Could not answer: ${reason(error)}`, { version });
    // A new stream starts with the current status.
    follow();
  }
}

/** @param {"retry" | "cancel"} route */
async function steer(route) {
  const id = openId();
  // With the version, the act cannot apply to a state that this person has not seen.
  const version = shown?.version;
  drawError("");
  // The button is about to be hidden, which would drop the keyboard's focus.
  element("review-title").focus();
  try {
    await post(`/${route}/${encodeURIComponent(id)}`, { version });
  } catch (error) {
    const until = isConflict(error) ? { passes: true } : { version };
    if (id === openId()) drawError(`Could not ${route}: ${reason(error)}`, until);
  }
  follow();
}

/**
 * The second click of a double click would act on whatever state the first has brought.
 * @param {string} id
 * @param {() => void} act
 */
function onFirstClick(id, act) {
  element(id).addEventListener("click", (event) => event.detail > 1 || act());
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
input.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
onFirstClick("approve", () => answer("approved"));
onFirstClick("reject", () => answer("rejected"));
onFirstClick("retry", () => steer("retry"));
onFirstClick("cancel", () => steer("cancel"));
addEventListener("hashchange", openTask);
document.addEventListener("visibilitychange", follow);

openTask();
for (;;) {
  await sleep(POLL_MS);
  if (!document.hidden) await refreshQueue();
}
