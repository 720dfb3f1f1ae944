// Telling the user something: a problem, why a view is empty, or what an act has come to.

import { button, draw, h, holdFocus, put } from "./dom.js";
import { sentence } from "./format.js";

export const problemNotice = (problem) =>
  h("div.problem", { role: "alert" }, h("strong", null, withNames(sentence(problem.message))), " ", problem.advice);

export const emptyNotice = (title, ...advice) => h("div.empty", null, h("h3", null, title), h("p", null, advice));

export const code = (text) => h("code", null, text);

/** The library's messages put names in backticks. */
export const withNames = (message) => message.split(/`([^`]*)`/).map((part, at) => (at % 2 ? code(part) : part));

/** Shows a banner over what was last loaded, or with null takes it away. */
export function showOutage(problem) {
  draw(document.getElementById("outage"), problem?.message ?? null, () => problem && problemNotice(problem));
}

/** Shows what an act has come to, in every view, until it is dismissed. `tone` is that of a status. */
export function showOutcome(tone, ...words) {
  const dismiss = () => {
    holdFocus(notice.nextElementSibling?.querySelector("button") ?? document.getElementById("view"));
    notice.remove();
  };
  const notice = h("div.outcome", { class: tone }, h("p", null, words), button("Dismiss", dismiss, { class: "quiet" }));
  document.getElementById("outcomes").prepend(notice);
  notice.parentElement.scrollTop = 0;
}

/** Runs an act with its button off meanwhile. A problem is shown in `place`. */
export async function attempt(control, place, work) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  put(place);
  try {
    return await work();
  } catch (problem) {
    put(place, problemNotice(problem));
  } finally {
    control.ariaDisabled = null;
  }
}
