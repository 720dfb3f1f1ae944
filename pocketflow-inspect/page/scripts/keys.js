// Keyboard shortcuts. Each view says what a key does there.

import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";

const KEYS = [
  ["j", "The next run or step"],
  ["k", "The run or step before"],
  ["Enter", "Open the run; send an answer"],
  ["/", "Find a run by id, or a step by number"],
  ["a", "Write the answer or the signal"],
  ["f", "Fork from this step"],
  ["u", "Up to the list of runs"],
  ["Esc", "Leave a field or a dialog"],
  ["?", "This list"],
];

export function showKeys() {
  const rows = KEYS.map(([key, does]) => [h("dt", null, h("kbd", null, key)), h("dd", null, does)]);
  openDialog({ title: "Keys", body: h("dl.keys", null, rows) });
}

/** `keysNow` gives the current view's functions, by key. */
export function listenForKeys(keysNow) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const does = { "?": showKeys, ...keysNow() }[event.key];
    if (!does) return;
    event.preventDefault();
    does();
  });
}
