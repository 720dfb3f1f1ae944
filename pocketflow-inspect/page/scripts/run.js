// One run: how it stands, its graph, its timeline and one of its steps.

import { atStep, current, go, link, shift } from "./address.js";
import { get } from "./api.js";
import { forkDialog } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { graphPanel } from "./graph.js";
import { inboxPanel } from "./inbox.js";
import { problemNotice } from "./notices.js";
import { poll, remembering } from "./poll.js";
import { nodesOf } from "./progress.js";
import { stepPanel } from "./step.js";
import { summaryPanel } from "./summary.js";
import { timelinePanel } from "./timeline.js";
import { waitsPanel } from "./waits.js";

export function runView(about, name) {
  // What the panels share. `run` is the latest reply, and `revision` changes whenever the run does.
  const context = {
    about,
    name,
    run: null,
    graph: null,
    nodes: new Map(),
    revision: null,
    refresh: () => polling.refresh(),
  };
  const panels = [summaryPanel, waitsPanel, inboxPanel, graphPanel, timelinePanel, stepPanel];
  const [summary, waits, inbox, graph, timeline, step] = panels.map((panel) => panel(context));
  const panes = h("div.panes", null, graph.element, timeline.element, step.element);
  const [trouble, body] = [h("div"), h("div", { hidden: true }, summary.element, waits.element, inbox.element, panes)];
  const getGraph = remembering((fields) => get("graph", fields));

  /** Without a step in the address, the view follows the run. */
  function chosenStep() {
    const step = Number.parseInt(current().step);
    return Number.isNaN(step) ? context.run.last : step;
  }

  const polling = poll(
    async () => {
      const run = await get("run", { ...name, questions: current().questions });
      context.graph = await getGraph({ flow: name.flow }, run.status.kind);
      context.nodes = nodesOf(context.graph);
      context.run = run;
      context.revision = [run.created, run.updated, run.last, run.recorded, run.first_step, run.status.kind];
      if (body.isConnected) document.title = `${run.id} · pocketflow`;
      draw(trouble, null, () => null);
      body.hidden = false;
      summary.update();
      waits.update();
      inbox.update();
      graph.update();
      const [inner] = await Promise.all([timeline.update(chosenStep()), step.update(chosenStep())]);
      graph.update(inner);
    },
    (problem) => {
      body.hidden = true;
      const back = h("p", null, h("a", { href: link({ view: "runs", flow: name.flow }) }, "Go to the list of runs"));
      draw(trouble, problem.message, () => [problemNotice(problem), back]);
    },
  );

  const move = (by) =>
    context.run && shift(atStep(Math.min(context.run.last, Math.max(timeline.first(), chosenStep() + by))));
  return {
    element: h("section.one-run", null, trouble, body),
    update: polling.refresh,
    stop: () => [polling, graph, step].forEach(({ stop }) => stop()),
    keys: {
      j: () => move(1),
      k: () => move(-1),
      u: () => go(link({ view: "runs", flow: name.flow })),
      a: waits.focus,
      f: () => context.run && !about.frozen && forkDialog(context, Math.min(chosenStep(), context.run.steps)),
      "/": timeline.focusField,
    },
  };
}
