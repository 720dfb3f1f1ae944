// Keeping a view live without burdening the store.

import { Problem } from "./api.js";
import { showOutage } from "./notices.js";

/** A slow store is asked less often, so that the page keeps it busy for a tenth of the time at most. */
const REST_FACTOR = 9;

/**
 * Calls `load` now, and then again and again while the page can be seen. Calls never overlap.
 * A problem that will not pass by itself goes to `onProblem`.
 */
export function poll(load, onProblem, pause = 1000) {
  let timer;
  let [isLoading, isStale, isStopped] = [false, false, false];

  async function refresh() {
    clearTimeout(timer);
    isStale = isLoading;
    if (isLoading || isStopped) return;
    isLoading = true;
    const began = performance.now();
    let wantsMore = false;
    try {
      wantsMore = await load();
      if (!isStopped) showOutage(null);
    } catch (problem) {
      if (!(problem instanceof Problem)) reportError(problem);
      if (!isStopped) problem.isOutage ? showOutage(problem) : onProblem(problem);
    }
    isLoading = false;
    const took = performance.now() - began;
    const rest = wantsMore ? took : Math.min(30_000, Math.max(pause, took * REST_FACTOR));
    timer = setTimeout(() => document.hidden || refresh(), isStale ? 0 : rest);
  }

  document.addEventListener("visibilitychange", refresh);
  queueMicrotask(refresh);
  return {
    refresh,
    stop() {
      isStopped = true;
      document.removeEventListener("visibilitychange", refresh);
    },
  };
}

/** Makes a function that asks again only when the question or its `revision` has changed. */
export function remembering(ask) {
  let last = {};
  return async (fields, revision) => {
    const key = JSON.stringify([fields, revision]);
    if (last.key !== key) last = { key, answer: await ask(fields) };
    return last.answer;
  };
}
