// Carrying out an act on a run as it was seen, and telling what came of it.

import { link } from "./address.js";
import { act } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { code, showOutcome, withNames } from "./notices.js";

const QUOTED_LETTERS = 80;

export const quoted = (json) => code(json.length > QUOTED_LETTERS ? `${json.slice(0, QUOTED_LETTERS)}…` : json);

/**
 * `fields` has what was `seen` of the run, and `what` names the act, as in "The answer true".
 * Gives false if the run has changed. Any other problem can be mended and tried again, and is thrown.
 */
export async function carryOut({ name, refresh }, kind, fields, what, body) {
  const run = [h("a", { href: link({ view: "run", ...name }) }, name.id), ": "];
  try {
    await act(kind, { ...name, ...fields }, body);
    // A worker may yet refuse a value, so its notice does not speak of success.
    if (["answer", "send"].includes(kind)) showOutcome("ready", run, what, " is queued for a worker.");
    else showOutcome("finished", run, what, " is saved.");
    return true;
  } catch (problem) {
    if (problem.status !== 409 || kind === "fork") throw problem;
    showOutcome("failed", run, h("strong", null, what, " was refused. "), withNames(sentence(problem.message)));
    return false;
  } finally {
    refresh();
  }
}
