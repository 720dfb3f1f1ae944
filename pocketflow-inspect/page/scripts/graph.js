// The graph of a run: the path that it took, where it stands, and the steps of a chosen node.

import { atStep, current, go, here } from "./address.js";
import { get } from "./api.js";
import { chart } from "./chart.js";
import { button, draw, h, reveal } from "./dom.js";
import { number, plural } from "./format.js";
import { emptyNotice } from "./notices.js";
import { poll } from "./poll.js";
import { holds, progress } from "./progress.js";

/** A wide graph shrinks to this share of its size, and then scrolls. */
const MIN_SCALE = 0.75;

export function graphPanel(context) {
  const [canvas, found, note] = [h("div.canvas"), h("div.found"), h("span.hint")];
  const widen = button("Widen", () => go(here({ graph: current().graph ? null : "wide" })), { class: "quiet" });
  const element = h(
    "section.panel.graph",
    { "aria-label": "Graph" },
    h("header", null, h("h2", null, "Graph"), note, widen),
    found,
    canvas,
  );
  let [picture, inner, counted, stoodAt] = [null, {}, null, null];
  let tally = { nodes: [], is_complete: false };

  // The history of a long run is counted a part at a time, while the rest of the page is in use.
  const counting = poll(
    async () => {
      const revision = JSON.stringify([context.run?.created, context.run?.steps]);
      if (!context.run || counted === revision) return false;
      tally = await get("tally", context.name);
      if (tally.is_complete) counted = revision;
      mark();
      if (tally.is_complete) showVisits();
      return !tally.is_complete;
    },
    () => {},
  );

  async function choose(node) {
    if (current().node === node.path) return go(here({ node: null }));
    const { last } = await get("visits", { ...context.name, node: node.path }).catch(() => ({}));
    const step = standsAt(node) ? context.run.last : last;
    go(step == null ? here({ node: node.path }) : atStep(step, { node: node.path }));
  }

  function standsAt(node) {
    const { node: path, status, questions, trouble } = context.run;
    const inside = [...questions.map((question) => question.path), trouble?.path].filter(Boolean);
    if (status.kind === "finished") return false;
    return [path, ...inside].some((path) => path && holds(node, path));
  }

  function build() {
    if (!context.graph) {
      picture = null;
      return emptyNotice(
        "No graph is stored",
        "A store gets it when this release of pocketflow starts or drives a run of the flow.",
      );
    }
    picture = chart(context.graph);
    Object.assign(picture.element.style, {
      maxWidth: `${picture.width}px`,
      minWidth: `${picture.width * MIN_SCALE}px`,
    });
    for (const { node, element } of picture.nodes) {
      element.addEventListener("click", () => choose(node));
      element.addEventListener(
        "keydown",
        (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), choose(node)),
      );
    }
    return picture.element;
  }

  function mark() {
    if (!picture) return;
    const { run } = context;
    const { visits, taken } = progress(context.nodes, tally, inner, run.status.kind === "recording" ? null : run.node);
    note.textContent = tally.is_complete ? "" : "Counting visits…";
    canvas.dataset.status = run.status.kind;
    for (const { node, element, badge } of picture.nodes) {
      const count = visits(node);
      element.classList.toggle("visited", count > 0);
      element.classList.toggle("current", standsAt(node));
      element.ariaPressed = `${current().node === node.path}`;
      const text = count > 1 && node.kind !== "flow" ? `×${number(count)}` : "";
      const [pill, label] = badge.children;
      label.textContent = text;
      pill.setAttribute("width", text ? text.length * 6.5 + 8 : 0);
      pill.setAttribute("x", -(text.length * 6.5 + 8) / 2);
    }
    for (const { from, to, labels, element, title } of picture.edges) {
      const count = taken(from, to, labels);
      element.classList.toggle("taken", count > 0);
      title.textContent = `${labels.join(", ")}: ${count > 0 ? `taken ${plural(count, "time")}` : "not taken"}`;
    }
    if (stoodAt !== run.node) reveal(canvas, [...canvas.querySelectorAll(".current")].at(-1), 48);
    stoodAt = run.node;
  }

  async function showVisits() {
    const { node, step } = current();
    if (node == null) return draw(found, null, () => null);
    const visits = await get("visits", { ...context.name, node, near: step }).catch(() => null);
    if (!visits || current().node !== node) return;
    const isHere = context.nodes.has(node) && standsAt(context.nodes.get(node));
    const all = [visits.first, ...visits.around, visits.last, isHere ? context.run.last : null];
    const steps = [...new Set(all.filter((step) => step != null))];
    const chip = (at) =>
      h("a.chip", { href: atStep(at), "aria-current": `${at}` === step && "step", "data-key": at }, number(at));
    const count = visits.count + (isHere && visits.last !== context.run.last ? 1 : 0);
    draw(found, [steps, count, location.hash], () => [
      h(
        "p",
        null,
        h("strong", null, node),
        count > 0 ? ` is in ${plural(count, "step")}` : " is in no step of this run",
        h("a", { href: here({ node: null }) }, "Clear"),
      ),
      h("nav", { "aria-label": "Its steps" }, steps.map(chip)),
    ]);
  }

  /** `innerActions` comes from the timeline, once that has loaded. */
  function update(innerActions) {
    const isWide = current().graph === "wide";
    element.classList.toggle("wide", isWide);
    widen.textContent = isWide ? "Narrow" : "Widen";
    draw(canvas, context.graph, build);
    if (innerActions) {
      inner = innerActions;
      counting.refresh();
      showVisits();
    }
    mark();
  }

  return { element, update, stop: counting.stop };
}
