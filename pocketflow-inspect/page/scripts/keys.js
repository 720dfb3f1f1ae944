// Keyboard shortcuts. Each view says what a key does there.

import { openDialog } from "./dialogs.js";
import { h, holdFocus } from "./dom.js";

const KEYS = [
  ["j", "The next run or step"],
  ["k", "The run or step before"],
  ["Enter", "Open the run; send an answer"],
  ["/", "Find a run by id, or a step by number"],
  ["a", "Go to the question or the wait; Tab then goes to its controls"],
  ["f", "Fork from this step"],
  ["u", "Up to the list of runs"],
  ["Esc", "Leave a field or a dialog"],
  ["?", "This list"],
];

export function showKeys() {
  const rows = KEYS.map(([key, does]) => [h("dt", null, h("kbd", null, key)), h("dd", null, does)]);
  openDialog({ title: "Keys", body: h("dl.keys", null, rows) });
}

/** After a pause of this many milliseconds, a person is no longer taken to be typing. */
const TYPING_PAUSE = 1500;

/** `keysNow` gives the current view's functions, by key. */
export function listenForKeys(keysNow) {
  // A field may go while someone types in it. The rest of their words must not act on the page.
  let typedAt = -Infinity;
  document.addEventListener("pointerdown", () => (typedAt = -Infinity));
  document.addEventListener("keydown", (event) => {
    const { key, target, timeStamp } = event;
    const isInForm = target.closest("input, textarea, select, .card") != null;
    const isTyping = isInForm || timeStamp - typedAt < TYPING_PAUSE;
    if (["Enter", "Escape", "Tab"].includes(key)) typedAt = -Infinity;
    else if (isTyping) typedAt = timeStamp;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (key === "Escape" && isInForm) return holdFocus(document.getElementById("view"));
    const does = !isTyping && { "?": showKeys, ...keysNow() }[key];
    if (!does) return;
    event.preventDefault();
    does();
  });
}
