// One step: its tries and items with their values, and what it did to the state.

import { current, here, shift } from "./address.js";
import { get } from "./api.js";
import { changeList } from "./changes.js";
import { forkDialog } from "./dialogs.js";
import { button, draw, h, put } from "./dom.js";
import { duration, number, plural, spending } from "./format.js";
import { code, problemNotice, withNames } from "./notices.js";
import { outputPanel } from "./output.js";
import { remembering } from "./poll.js";
import { nodeAt, stepName, waits } from "./progress.js";
import { valueTree } from "./value.js";

/** A step with more entries than this shows them folded. */
const MAX_UNFOLDED = 3;

const NOTES = {
  open: "under way",
  paused: "waiting",
  cut_short: "cut short",
  superseded: "done again after a restart",
  failed: "failed",
};

export function stepPanel(context) {
  const { name, about } = context;
  const [head, entries, state] = [h("header"), h("div.entries"), h("div.state")];
  const output = outputPanel(context);
  const getStep = remembering((fields) => get("step", fields));

  async function update(chosen) {
    const { entry, order, from } = current();
    if (context.run.last === 0 && !about.is_store) return;
    output.update(chosen);
    let step;
    try {
      step = await getStep({ ...name, step: chosen, entry, order, from }, context.revision);
    } catch (problem) {
      if (problem.isOutage) throw problem;
      draw(head, null, () => h("h2", null, "Step"));
      draw(state, null, () => null);
      return draw(entries, problem.message, () => problemNotice(problem));
    }
    draw(head, { ...step, entries: null }, () => heading(step));
    draw(entries, [step, entry, order], () => entryList(step));
    draw(state, [step.number, step.saved], () => about.is_store && stateSections(step));
  }

  function heading(step) {
    const isSaved = step.saved != null;
    const facts = [
      step.since != null && `Step ${number(step.number)}`,
      step.action && step.action !== "default" && step.since != null && ["Picked ", code(step.action)],
      !isSaved && "The run stands here",
      isSaved && step.began != null && `Took ${duration(step.ended - step.began)}`,
      spending(step.spent) && `Spent ${spending(step.spent)}`,
    ];
    const fork = () => forkDialog(context, isSaved ? step.number : step.number - 1);
    return [
      h("h2", null, stepName(step, context)),
      h(
        "p.facts",
        null,
        facts.filter(Boolean).map((fact) => h("span.fact", null, fact)),
      ),
      !about.frozen && button(isSaved ? "Fork from here" : "Fork before this", fork, { "data-key": "fork" }),
    ];
  }

  function entryList(step) {
    if (step.entry_count === 0) {
      const isWork = step.since != null && step.path !== "(update)" && step.saved != null;
      const advice = [
        "Nothing was recorded here. To see tries, items, inputs and outputs, drive the flow with ",
        code("flow.durable(store, name).recorded()"),
        ".",
      ];
      return isWork && h("p.hint", null, advice);
    }
    const listed = step.entries;
    if (step.entry_count === 1) return listed.map((entry) => entryBody(step, entry));
    const isOpen = (entry) => (current().entry ? `${entry.index}` === current().entry : step.listed <= MAX_UNFOLDED);
    return [
      step.entry_count > 10 && entryControls(step),
      listed.map((entry) => foldedEntry(step, entry, isOpen(entry))),
    ];
  }

  function entryControls({ from, listed, entries, failures, item_count: items }) {
    const tab = (order, label) =>
      h(
        "a",
        {
          href: here({ order, from: null, entry: null }),
          "aria-current": order == current().order && "page",
          "data-key": label,
        },
        label,
      );
    const page = (label, from) => h("a.button", { href: here({ from, entry: null }), "data-key": label }, label);
    const end = from + entries.length;
    const inAll = items > 0 && listed > items && ` tries, in ${plural(items, "item or node", "items and nodes")}`;
    return h(
      "div.entry-controls",
      null,
      h(
        "nav.tabs",
        { "aria-label": "Order" },
        tab(null, "In order"),
        tab("slowest", "Slowest"),
        failures > 0 && tab("failed", `Failed (${number(failures)})`),
      ),
      h("span.hint", null, `${number(Math.min(from + 1, end))} to ${number(end)} of ${number(listed)}`, inAll),
      from > 0 && page("Back", Math.max(0, from - 20)),
      end < listed && page("Next", end),
    );
  }

  function foldedEntry(step, entry, open) {
    const facts = [
      (entry.attempt > 1 || entry.error) && `try ${entry.attempt}`,
      NOTES[entry.kind],
      spending(entry.spent),
      entry.took != null && entry.kind !== "paused" && duration(entry.took),
    ];
    const line = h(
      "summary",
      { "data-key": entry.index },
      h("span.dot", { class: entry.error ? "failed" : NOTES[entry.kind] ? "paused" : "finished" }),
      h("span.path", null, entry.path),
      h("span.glimpse", null, (entry.error ?? entry.output?.text ?? entry.input?.text)?.slice(0, 200)),
      h("span.hint", null, facts.filter(Boolean).join(" · ")),
    );
    return h("details.entry", { open }, line, entryBody(step, entry));
  }

  function entryBody(step, entry) {
    const node = nodeAt(context.nodes, entry.path);
    const isWait = entry.is_wait || waits(node);
    const isSignal = node?.kind === "signal" || entry.action?.startsWith("Signal(");
    const titles = !isWait
      ? ["Input", entry.is_fallback ? "Output of its fallback" : "Output"]
      : isSignal
        ? ["Signal", "Value"]
        : ["Question", "Answer"];
    const side = (of, title) =>
      entry[of] &&
      h(
        "section",
        null,
        h("h3", null, title),
        valueTree(entry[of], { ...name, of, step: step.number, entry: entry.index }),
      );
    const sides = node?.kind === "sleep" ? [] : [side("input", titles[0]), side("output", titles[1])].filter(Boolean);
    return [
      entry.error && h("section.failure", null, h("h3", null, "Error"), h("p.message", null, withNames(entry.error))),
      sides.length > 0 && h("div.sides", null, sides),
      isWait &&
        entry.kind === "wait" &&
        !(entry.output && sides.length) &&
        h("p.hint", null, "It went on when its time came."),
      node?.kind === "plain" &&
        !about.is_store &&
        h("p.hint", null, "A plain function works on the state, which only a store keeps."),
      // A call that went well has its values, if it is recorded at all. A batch has them in its items.
      node?.kind === "exec" &&
        entry.kind === "work" &&
        (!node.batch || entry.path.endsWith("]")) &&
        sides.length === 0 &&
        h("p.hint", null, "To see its input and output here, add ", code("record"), " to its ", code("#[node]"), "."),
    ];
  }

  /** States may be large, so they load by themselves and hold up nothing else. */
  function stateSections(step) {
    const isSaved = step.saved != null;
    const hasChanges = isSaved && step.since != null;
    const source = { ...name, of: "state", step: isSaved ? step.number : step.number - 1 };
    const [changes, whole] = [
      h("div", null, h("p.hint", null, "Comparing…")),
      h("div", null, h("p.hint", null, "Loading…")),
    ];
    const load = (place, reply, show) => reply.then(show, problemNotice).then((shown) => put(place, shown));
    if (hasChanges)
      load(changes, get("changes", { ...name, step: step.number }), (diff) => changeList(diff, name, step.number));

    let loading;
    const ontoggle = ({ target: { open } }) => {
      if (open) loading ??= load(whole, get("value", source), (tree) => valueTree(tree, source));
      if (hasChanges && whole.isConnected && open !== (current().state === "open"))
        shift(here({ state: open ? "open" : null }));
    };
    const title = hasChanges ? "The state after this step" : isSaved ? "The state that it began with" : "The state now";
    return [
      hasChanges && h("section.changes", null, h("h3", null, "Changes to the state"), changes),
      h(
        "details.whole",
        { open: !hasChanges || current().state === "open", ontoggle },
        h("summary", { "data-key": "state" }, h("h3", null, title)),
        whole,
      ),
    ];
  }

  const element = h("section.panel.step", { "aria-label": "Step" }, head, output.element, entries, state);
  return { element, update, stop: output.stop };
}
