// What a step emits, as it comes.

import { get } from "./api.js";
import { h, put } from "./dom.js";
import { poll } from "./poll.js";

/** Only the end of a path's output is kept, beyond this many letters. */
const MAX_LETTERS = 200_000;

const MAX_PATHS = 100;

const PAUSE = 300;

export function outputPanel(context) {
  const list = h("div");
  const element = h("section.output", { hidden: true }, h("h3", null, "Emitted"), list);
  let reading = null;

  function take(paths, { kind, path, text }) {
    if (kind === "output" && !paths.has(path)) {
      const [settled, open] = [document.createTextNode(""), document.createTextNode("")];
      const [cut, box] = [
        h("p.hint", { hidden: true }, "Its beginning is left out."),
        h("div.text", null, settled, open),
      ];
      paths.set(path, { settled, open, cut, box });
      if (paths.size <= MAX_PATHS) list.append(h("div.emitted", null, h("code", null, path), cut, box));
      if (paths.size === MAX_PATHS + 1) list.append(h("p.hint", null, `Only the first ${MAX_PATHS} paths are shown.`));
    }
    if (!paths.has(path)) return;
    const { settled, open, cut } = paths.get(path);
    if (kind === "output") open.appendData(text);
    if (kind === "finished") settled.appendData(open.data);
    if (kind !== "output") open.data = "";
    for (const part of [settled, open].filter((part) => part.length > MAX_LETTERS)) {
      part.deleteData(0, part.length - MAX_LETTERS);
      cut.hidden = false;
    }
  }

  const polling = poll(
    async () => {
      const own = reading;
      // Only a run that has a driver can emit.
      const revision = context.run?.status.kind === "running" ? null : JSON.stringify(context.revision);
      if (!own || own.isWhole || (revision && own.readAt === revision)) return false;
      const wasSaved = own.step <= context.run.steps;
      const page = await get("output", { ...context.name, step: own.step, cursor: own.cursor });
      if (own !== reading) return true;
      // A box follows its text, unless the reader has scrolled back.
      const boxes = [...own.paths.values()].map(({ box }) => box);
      const following = boxes.filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 8);
      page.events.forEach((event) => take(own.paths, event));
      Object.assign(own, { cursor: page.cursor, isWhole: wasSaved && !page.has_more });
      own.readAt = page.has_more ? null : revision;
      element.hidden = ![...own.paths.values()].some(({ settled, open }) => settled.length + open.length > 0);
      if (!wasSaved) following.forEach((box) => (box.scrollTop = box.scrollHeight));
      return page.has_more;
    },
    () => (reading = null),
    PAUSE,
  );

  function update(step) {
    if (!context.about.is_store || (reading?.step === step && reading.run === context.run.cursor)) return;
    reading = { step, run: context.run.cursor, cursor: null, isWhole: step === 0, paths: new Map() };
    element.hidden = true;
    put(list);
    polling.refresh();
  }

  return { element, update, stop: polling.stop };
}
