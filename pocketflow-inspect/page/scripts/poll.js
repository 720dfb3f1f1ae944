// Keeping a view live without burdening the store.

import { Problem } from "./api.js";
import { showOutage } from "./notices.js";

/** A slow store is asked less often, so that a view keeps it busy for about a tenth of the time. */
const REST_FACTOR = 9;

/** By the function that has met each, since one that goes well must not hide another's. */
const outages = new Map();

const SLOW_AFTER = 6000;
const SLOW = {
  message: "the store is slow to answer",
  advice: "What you see may be out of date. If this lasts, check that its database is up.",
};

/**
 * Calls `load` now, and then again and again while the page can be seen. Calls never overlap.
 * A problem that will not pass by itself goes to `onProblem`.
 */
export function poll(load, onProblem, pause = 1000) {
  let timer;
  let tookBefore = 0;
  let [isLoading, isStale, isStopped] = [false, false, false];

  function tell(outage) {
    if (outage && !isStopped) outages.set(load, outage);
    else outages.delete(load);
    showOutage([...outages.values()][0] ?? null);
  }

  async function refresh() {
    clearTimeout(timer);
    isStale = isLoading;
    if (isLoading || isStopped) return;
    isLoading = true;
    const began = performance.now();
    const warning = setTimeout(() => tell(SLOW), SLOW_AFTER);
    let wantsMore = false;
    try {
      wantsMore = await load();
      tell(null);
    } catch (problem) {
      if (!(problem instanceof Problem)) reportError(problem);
      tell(problem.isOutage ? problem : null);
      if (!isStopped && !problem.isOutage) onProblem(problem);
    }
    clearTimeout(warning);
    isLoading = false;
    const took = performance.now() - began;
    // One slow load, as of a large step that was just opened, says nothing about the next.
    const rest = wantsMore ? took : Math.min(30_000, Math.max(pause, Math.min(took, tookBefore) * REST_FACTOR));
    tookBefore = took;
    timer = setTimeout(() => document.hidden || refresh(), isStale ? 0 : rest);
  }

  document.addEventListener("visibilitychange", refresh);
  queueMicrotask(refresh);
  return {
    refresh,
    stop() {
      isStopped = true;
      tell(null);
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
