// How a run stands, and why it is idle, in a few words.

import { h } from "./dom.js";
import { clock, number } from "./format.js";
import { withNames } from "./notices.js";

export const STATUS_NAMES = {
  running: "Running",
  ready: "Ready",
  paused: "Waiting",
  failed: "Failed",
  finished: "Finished",
  cancelled: "Cancelled",
  recording: "Recording",
};

export const badge = (kind) => h("span.badge", { class: kind }, STATUS_NAMES[kind]);

const aside = (...words) => h("span.aside", null, words);

/** One line for a row of the list. */
export function reason({ status, question, question_count: questions, trouble, has_lost_driver: hasLostDriver }) {
  const asks = question != null && [aside(questions > 1 ? `Asks ${number(questions)} questions: ` : "Asks "), question];
  switch (status.kind) {
    case "paused":
      if (asks) return asks;
      if (status.signals.length > 0) return [aside("Waits for the signal "), status.signals.join(", ")];
      return status.wake_at ? [aside("Sleeps, and wakes "), clock(status.wake_at, "in")] : aside("Paused");
    case "ready":
      if (trouble?.is_misfit) return h("span.error", null, "Does not fit a worker: ", withNames(trouble.message));
      return aside(hasLostDriver ? "Its driver has died" : "No driver has come for it yet");
    case "running":
      return asks || aside("At work");
    case "failed":
      return h("span.error", null, withNames(status.message));
    case "cancelled":
      return aside("Stopped before its end");
    default:
      return null;
  }
}
