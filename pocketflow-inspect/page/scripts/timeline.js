// A page of a run's steps, with a bar for each try, item and wait.

import { atStep, current, go } from "./address.js";
import { get } from "./api.js";
import { draw, h, reveal } from "./dom.js";
import { clock, duration, now, number, plural } from "./format.js";
import { code, emptyNotice } from "./notices.js";
import { remembering } from "./poll.js";
import { holds, isInside, nodeAt, stepName, waits } from "./progress.js";
import { timeScale } from "./scale.js";

const STEPS_PER_PAGE = 50;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** Puts each lane under the item that it is inside, and else keeps the order of beginning. */
function byPath(a, b) {
  const [first, second] = [a, b].map(({ path }) => (path.match(/(?<=\[)\d+(?=\])/g) ?? []).map(Number));
  const differs = first.findIndex((index, at) => index !== second[at]);
  return differs < 0 || differs >= second.length ? first.length - second.length : first[differs] - second[differs];
}

const percent = (share) => `${share * 100}%`;
const across = (from, to) => ({ left: percent(from), width: percent(to - from) });

export function timelinePanel(context) {
  const [rows, pages, legend] = [h("div.rows"), h("nav.pages", { "aria-label": "Pages of steps" }), h("p.legend")];
  const field = h("input", {
    type: "number",
    min: 0,
    required: true,
    placeholder: "Go to step",
    "aria-label": "Go to step",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    go(atStep(field.value));
    field.value = "";
    field.blur();
  };
  const head = h("header", null, h("h2", null, "Timeline"), legend, pages, h("form", { onsubmit }, field));
  const getPage = remembering((fields) => get("timeline", fields));
  // `end` is null on the last page, which grows with the run.
  let [end, first, revealed] = [null, 0, null];

  async function update(chosen) {
    const { last } = context.run;
    const isOn = (end) => chosen <= end && chosen > end - STEPS_PER_PAGE;
    if (end == null || !isOn(end))
      end = chosen > last - STEPS_PER_PAGE ? null : chosen - (chosen % STEPS_PER_PAGE) + STEPS_PER_PAGE - 1;
    const page = await getPage({ ...context.name, to: end ?? last }, context.revision);
    const { steps } = page;
    const hasEarlier = steps.length > 0 && steps[0].since != null && steps[0].number > 1;
    if (steps.length > 0 && !hasEarlier) first = steps[0].number;
    field.max = last;
    field.hidden = last < 10;

    const { step } = current();
    draw(rows, [page, chosen, location.hash, context.run.status.kind, context.run.first_step], () => [
      !hasEarlier && trimmed(),
      steps.length > 0 ? chart(steps, chosen) : !context.run.first_step && nothing(),
    ]);
    draw(pages, [hasEarlier, end, steps[0]?.number, location.hash], () => [
      hasEarlier && h("a.button", { href: atStep(steps[0].number - 1), "data-key": "earlier" }, "Earlier"),
      end != null && h("a.button", { href: atStep(end + 1), "data-key": "later" }, "Later"),
      step != null &&
        (end != null || context.run.status.kind === "running") &&
        h("a.button", { href: atStep(null), "data-key": "latest" }, "Latest"),
    ]);
    if (revealed !== chosen) reveal(rows, rows.querySelector("[aria-current]"));
    revealed = chosen;
    return page.inner;
  }

  function trimmed() {
    const kept = context.run.first_step;
    const first = h("a", { href: atStep(kept), "data-key": "kept" }, `step ${number(kept ?? 0)}`);
    const why = [code("keep_steps"), " has removed the steps before ", first, ". Visits are counted from there."];
    return kept > 0 && h("p.hint.trimmed", null, why);
  }

  const nothing = () =>
    emptyNotice("No steps here", "A plain run is recorded only if it is given ", code(".record(&recording)"), ".");

  /** A step's lanes, its own first. Each bar gets its `end`, and `isLive` if that is still to come. */
  function lanesOf(step) {
    const { status, updated } = context.run;
    const isLive = step.saved == null && ["running", "paused", "ready"].includes(status.kind);
    const until = step.saved ?? (isLive ? now() : updated);
    const isWait = (path) => waits(nodeAt(context.nodes, path));
    const isIdle = step.saved == null && status.kind !== "running";
    const began = step.began ?? step.since ?? step.saved;
    const hasFailed = status.kind === "failed" || (status.kind === "recording" && context.run.trouble);
    const kind = step.saved == null && hasFailed ? "failed" : isWait(step.path) ? "wait" : isIdle ? "idle" : "work";
    const own = step.own ?? {
      path: step.path,
      failures: 0,
      bars: [{ began, took: step.saved == null ? null : (step.ended ?? until) - began, kind }],
    };
    return [own, ...step.lanes].map((lane) => {
      const bars = lane.bars.map((bar, at) => {
        const goesOn = bar.took == null || (bar.kind === "paused" && at === lane.bars.length - 1);
        const kind = bar.kind === "paused" || (isWait(lane.path) && bar.kind !== "failed") ? "wait" : bar.kind;
        return {
          ...bar,
          kind,
          isLive: goesOn && isLive,
          end: Math.max(bar.began, goesOn ? until : bar.began + bar.took),
        };
      });
      return {
        ...lane,
        bars,
        span: [bars[0].began, bars.at(-1).end],
        isIdle: bars.some((bar) => ["wait", "idle"].includes(bar.kind)),
      };
    });
  }

  function chart(steps, chosen) {
    const lanes = steps.map(lanesOf);
    // A step with a wait inside is busy only while its other lanes are.
    const busy = lanes.flatMap(([own, ...inner]) => (inner.some((lane) => lane.isIdle) ? inner : [own, ...inner]));
    const spans = lanes.flat().map((lane) => lane.span);
    const start = Math.min(...spans.map(([from]) => from));
    const scale = timeScale(
      start,
      Math.max(...spans.map(([, to]) => to)),
      busy.filter((lane) => !lane.isIdle).map((lane) => lane.span),
    );

    const key = (kind, text) => h("span", null, h("i.bar", { class: kind }), text);
    const kinds = new Set(lanes.flat().flatMap((lane) => lane.bars.map((bar) => bar.kind)));
    draw(legend, [[...kinds], scale.folds.length > 0], () => [
      key("work", "Work"),
      kinds.has("wait") && key("wait", "Wait"),
      kinds.has("idle") && key("idle", "Idle"),
      kinds.has("failed") && key("failed", "Failed try"),
      scale.folds.length > 0 && key("fold", "Time drawn shorter"),
    ]);
    const tick = (place) =>
      h("span.tick", { style: { left: percent(place) } }, place === 0 ? "0" : duration(scale.timeAt(place) - start));
    return h(
      "div.sheet",
      null,
      h("div.row.axis", { "aria-hidden": "true" }, h("span"), h("span.track", null, TICKS.map(tick)), h("span")),
      h(
        "div.row.folds",
        null,
        h("span"),
        h(
          "span.track",
          null,
          scale.folds.map((fold) => h("i.fold", { style: across(...fold) })),
        ),
        h("span"),
      ),
      steps.map((step, at) => stepRows(step, lanes[at], scale, step.number === chosen)),
    );
  }

  function stepRows(step, [own, ...inner], scale, isChosen) {
    const node = context.nodes.get(current().node);
    const matches = (lane) => node && holds(node, lane.path);
    const action =
      step.since != null && step.action && step.action !== "default" && h("span.action", null, step.action);
    const label = [h("span.number", null, number(step.number)), h("span.path", null, stepName(step, context)), action];
    const innerRow = (lane) => {
      // A lane is named by what it adds to the innermost lane that it is inside.
      const outer = [own, ...inner].filter(({ path }) => isInside(lane.path, path));
      const added = lane.path.slice(outer.at(-1)?.path.length ?? 0);
      const name = added.replace(/^\//, "").replace(/^\[(\d+)\]/, "item $1");
      const style = { marginLeft: `${Math.max(0, outer.length - 1) * 12}px` };
      const href = atStep(step.number, { entry: lane.bars.at(-1).index });
      const isOpen = isChosen && lane.bars.some((bar) => `${bar.index}` === current().entry);
      return row(lane, scale, h("span.path", { title: lane.path, style }, name), {
        href,
        class: ["inner", matches(lane) && "match", isOpen && "open"],
        tabindex: -1,
      });
    };
    const rest =
      step.rest &&
      h(
        "a.row.inner.rest",
        { href: atStep(step.number, { order: "slowest" }), tabindex: -1 },
        `and ${number(step.rest.count)} more, with a median of ${duration(step.rest.median)}`,
      );
    const attributes = {
      href: atStep(step.number),
      class: matches(own) && "match",
      "aria-current": isChosen && "step",
      "data-key": step.number,
    };
    return h(
      "div.turn-of",
      { class: isChosen && "chosen" },
      row(own, scale, label, attributes, step.since == null),
      inner.sort(byPath).map(innerRow),
      rest,
    );
  }

  function row({ bars, span, failures }, scale, label, attributes, isMoment) {
    const bar = ({ kind, began, end, isLive, attempt }) =>
      h("i.bar", {
        class: [kind, isLive && "live"],
        style: across(scale.at(began), scale.at(end)),
        title: `${bars.length > 1 ? `Try ${attempt}: ` : ""}${duration(end - began)}`,
      });
    const thread = bars.length > 1 && h("i.thread", { style: across(...span.map(scale.at)) });
    const took = bars.at(-1).isLive ? clock(span[0], "for") : !isMoment && duration(span[1] - span[0]);
    return h(
      "a.row",
      attributes,
      h(
        "span.label",
        null,
        label,
        failures > 0 &&
          h("span.failures", { title: plural(failures, "failed try", "failed tries") }, `${number(failures)} failed`),
      ),
      h("span.track", null, thread, bars.map(bar)),
      h("span.took", null, took),
    );
  }

  const element = h("section.panel.timeline", { "aria-label": "Timeline" }, head, rows);
  return { element, update, first: () => first, focusField: () => field.focus() };
}
