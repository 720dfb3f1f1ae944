// Numbers and times in words. Times are the seconds since 1970.

import { h } from "./dom.js";

export const now = () => Date.now() / 1000;

export const number = (count) => count.toLocaleString("en");

export const plural = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.!?]$/.test(text) ? "" : "."}`;

const UNITS = [
  [86400 * 3, 86400, "d"],
  [3600 * 1.5, 3600, "h"],
  [90, 60, "min"],
  [0.9995, 1, "s"],
  [0, 0.001, "ms"],
];

/** Small amounts get one decimal, unless they are to be `whole`. */
export function duration(seconds, whole = false) {
  if (!(seconds >= 0.001)) return "<1 ms";
  const [, size, unit] = UNITS.find(([least]) => seconds >= least);
  const amount = seconds / size;
  return `${number(amount < 10 && !whole ? Math.round(amount * 10) / 10 : Math.round(amount))} ${unit}`;
}

const roughly = (seconds) => duration(Math.max(1, seconds), true);

const PHRASES = {
  ago: (at) => (now() - at < 2 ? "just now" : `${roughly(now() - at)} ago`),
  in: (at) => (at <= now() ? "now" : `in ${roughly(at - now())}`),
  for: (at) => roughly(now() - at),
};

/** A time that keeps itself up to date. `phrase` is "ago", "in" or "for". */
export const clock = (at, phrase) =>
  h("time", { "data-at": at, "data-phrase": phrase, title: new Date(at * 1000).toLocaleString() }, PHRASES[phrase](at));

export function advanceClocks() {
  for (const time of document.querySelectorAll("time[data-at]")) {
    const text = PHRASES[time.dataset.phrase](Number(time.dataset.at));
    if (time.textContent !== text) time.textContent = text;
  }
}

/** Such as "1,200 of 5,000 tokens, 3 cents". */
export function spending(spent, budget = {}) {
  const [totals, limits] = [spent, budget].map((amounts) => new Map(Object.entries(amounts)));
  const amount = (name) => number(totals.get(name) ?? 0) + (limits.has(name) ? ` of ${number(limits.get(name))}` : "");
  return [...new Set([...totals.keys(), ...limits.keys()])].map((name) => `${amount(name)} ${name}`).join(", ");
}
