// @ts-check
// The conversation is drawn from its run's events alone, so every tab shows the same. Its id is the
// URL's fragment. Text only ever enters the page as text nodes.

/**
 * @typedef {object} RunEvent
 * @property {string} kind
 * @property {string} path
 * @property {string} [cursor]
 * @property {{type: string, value: any}} value What a node has emitted.
 * @property {{id: string, value: {text: string}}} question
 * @property {string} message
 * @property {string} [ending]
 */

const RECONNECT_MS = 1000;
const POLL_MS = 5000;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const [log, form] = [element("log"), /** @type {HTMLFormElement} */ (element("compose"))];
const input = /** @type {HTMLTextAreaElement} */ (element("text"));
const chatPath = () => `/chats/${encodeURIComponent(location.hash.slice(1))}`;

/** @type {EventSource | undefined} */
let source;
let [cursor, status, isBusy, isConnected, reconnection] = ["", "", false, true, 0];
/** What each path has drawn since its last saved step. @type {Map<string, Element[]>} */
const unsaved = new Map();
/** The cards of the model's last calls, until they have results. @type {HTMLElement[]} */
let calls = [];
/** The reply that is being written. @type {HTMLElement | undefined} */
let reply;
/** The last message that got no response. Sent again with its key, it counts once. */
let unsure = { text: "", key: "" };
let listedPages = 1;

// Drawing

/** @param {Element} parent @param {string} tag @param {string} className @param {string} [text] */
function add(parent, tag, className, text = "") {
  const child = Object.assign(document.createElement(tag), { className, textContent: text, dir: "auto" });
  return parent.appendChild(child);
}

/** @param {string} [text] @param {boolean} [busy] */
function setStatus(text = status, busy = isBusy) {
  [status, isBusy] = [text, busy];
  const shown = isConnected ? status : "Reconnecting";
  if (element("status").textContent !== shown) element("status").textContent = shown;
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  element("stop").ariaDisabled = String(!isBusy);
}

/** @param {HTMLElement} card @param {string} text */
function setResult(card, text) {
  const result = /** @type {HTMLElement} */ (card.querySelector(".result"));
  if (result.contains(document.activeElement)) input.focus();
  result.replaceChildren(text);
  return result;
}

/** @param {string[]} [results] */
function endCalls(results = []) {
  calls.forEach((card, index) => setResult(card, results[index] ?? "Not run."));
  calls = [];
}

function setStatusOfCalls() {
  const isAsking = calls.some((card) => card.querySelector("button"));
  setStatus(isAsking ? "Waiting for your approval" : "Calling a tool", true);
}

/** @param {string} path */
const callAt = (path) => calls[Number(/\[(\d+)\]/.exec(path)?.[1])];

/** @param {RunEvent} event */
function drawQuestion({ path, question }) {
  const result = setResult(callAt(path), "");
  add(result, "p", "", `Save this note? ${question.value.text}`);
  for (const [label, is_approved] of Object.entries({ Approve: true, Decline: false })) {
    const button = add(result, "button", is_approved ? "primary" : "", label);
    button.onclick = () => post("answer", { question_id: question.id, is_approved });
  }
  setStatusOfCalls();
}

/** @param {RunEvent} event */
function drawOutput({ path, value: { type, value } }) {
  /** @param {string} className @param {string} [text] */
  const line = (className, text) => {
    const added = add(log, "div", className, text);
    unsaved.set(path, [...(unsaved.get(path) ?? []), added]);
    return added;
  };
  if (["user", "stopped", "failed", "calls"].includes(type)) endCalls();
  switch (type) {
    case "user":
      line("user", value);
      return setStatus("Queued", true);
    case "thinking":
      reply = line("reply");
      return setStatus("Thinking", true);
    case "token":
      return reply?.append(value);
    case "calls":
      for (const call of value) {
        const card = line("call");
        add(card, "code", "", `${call.name} ${call.arguments}`);
        add(card, "div", "result", "Running");
        calls.push(card);
      }
      return setStatusOfCalls();
    case "progress":
      setResult(callAt(path), value);
      return setStatusOfCalls();
    case "results":
      endCalls(value);
      return setStatus("Queued", true);
    case "replied":
      if (value.is_cut_short) line("note", "The reply was cut short at the length limit.");
      return setStatus("Ready", false);
    case "stopped":
      line("note", "You stopped this.");
      return setStatus("Stopped", false);
    case "failed":
      line("failure", value);
      return setStatus("Failed. Send a message to try again.", false);
  }
}

/** @param {RunEvent} event */
function draw(event) {
  const { kind, path } = event;
  if (kind === "output") drawOutput(event);
  if (kind === "asked") drawQuestion(event);
  if (kind === "failed" && callAt(path)) setResult(callAt(path), "Failed.");
  if (kind === "retrying") setStatus(`Retrying: ${event.message}`, true);
  if (kind === "discarded") unsaved.get(path)?.forEach((line) => line.remove());
  if (kind === "discarded" || kind === "finished") unsaved.delete(path);
  if (kind === "ended" && event.ending !== "paused") setStatus("Failed. This chat cannot go on.", false);
  if (kind === "reset") clear();
  cursor = event.cursor ?? "";
}

function clear() {
  log.replaceChildren();
  unsaved.clear();
  [cursor, calls] = ["", []];
  setStatus("Ready", false);
}

// Talking to the server

/** Only a visible tab has a stream, since browsers allow about six connections to a server. */
function follow() {
  source?.close();
  clearTimeout(reconnection);
  if (document.hidden) return;
  let hasOpened = false;
  source = new EventSource(`${chatPath()}/events?after=${encodeURIComponent(cursor)}`);
  source.onopen = () => {
    hasOpened = isConnected = true;
    setStatus();
  };
  source.onmessage = ({ data }) => {
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    draw(JSON.parse(data));
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  };
  source.onerror = () => {
    source?.close();
    isConnected = hasOpened;
    setStatus();
    reconnection = setTimeout(follow, RECONNECT_MS);
  };
}

/** Gives whether the server has saved it. @param {string} route @param {object} body */
async function post(route, body) {
  element("error").textContent = "";
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${chatPath()}/${route}`, request).catch(() => undefined);
  if (response?.ok) return true;
  const isLate = route === "answer" && response?.status === 409;
  const reason = isLate ? "that call is no longer waiting" : await response?.text();
  element("error").textContent = `Not sent: ${reason ?? "the server did not answer"}`;
  return false;
}

async function send() {
  if (input.readOnly) return;
  input.readOnly = true;
  if (unsure.text !== input.value) unsure = { text: input.value, key: crypto.randomUUID() };
  const cursorBefore = cursor;
  if (await post("message", unsure)) {
    [input.value, unsure] = ["", { text: "", key: "" }];
    if (cursor === cursorBefore && !isBusy) setStatus("Queued", true);
    // A new chat had no run to follow.
    if (!cursor) follow();
    listChats();
    log.scrollTop = log.scrollHeight;
  }
  input.readOnly = false;
}

const stop = () => isBusy && post("stop", { key: crypto.randomUUID() });

/** Changes the rows in place, so that the focus stays where it is. */
async function listChats() {
  const chats = [];
  let next = "";
  for (let page = 0; page < listedPages && next !== null; page++) {
    const listed = await fetch(`/chats?after=${encodeURIComponent(next)}`).then((it) => it.json()).catch(() => {});
    if (!listed) return;
    chats.push(...listed.chats);
    next = listed.next;
  }
  const rows = element("chats");
  chats.forEach(({ id, title }, index) => {
    let row = /** @type {HTMLElement | null} */ (rows.children[index]);
    if (row?.dataset.id !== id) {
      row = rows.insertBefore(document.createElement("li"), row ?? null);
      row.dataset.id = id;
      add(row, "a", "", title).setAttribute("href", `#${id}`);
    }
    row?.firstElementChild?.setAttribute("aria-current", String(`#${id}` === location.hash));
  });
  while (rows.children.length > chats.length) rows.lastElementChild?.remove();
  element("older").hidden = next === null;
}

function openChat() {
  if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
  element("menu").ariaExpanded = "false";
  element("error").textContent = "";
  clear();
  follow();
  listChats();
  input.focus();
}

form.onsubmit = (event) => {
  event.preventDefault();
  send();
};
input.onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") stop();
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  form.requestSubmit();
};
element("stop").onclick = stop;
element("new").onclick = () => (location.hash = crypto.randomUUID());
element("older").onclick = () => {
  listedPages++;
  listChats();
};
element("menu").onclick = () => (element("menu").ariaExpanded = String(element("menu").ariaExpanded !== "true"));
addEventListener("hashchange", openChat);
document.addEventListener("visibilitychange", follow);
setInterval(() => document.hidden || listChats(), POLL_MS);
openChat();
