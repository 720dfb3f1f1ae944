// Draws a flow's graph, with each nested flow as a box of its own. It knows nothing of any run.

import { svg } from "./dom.js";
import { layOut } from "./layout.js";

const NODE_HEIGHT = 32;
const PADDING = 12;
const TITLE_HEIGHT = 32;
const MAX_NAME_LENGTH = 32;

/** Each is drawn in a square of 14. */
const ICONS = {
  plain: "M7 5a2 2 0 1 0 .01 0",
  exec: "M8 1 3 8h4l-1 5 5-7H7z",
  ask: "M2 2.5h10v7H7l-3 2.5V9.5H2z",
  signal: "M1.5 3h11v8h-11zM1.5 3.5 7 8l5.5-4.5",
  sleep: "M7 1.5a5.5 5.5 0 1 0 .01 0M7 4v3l2 1.5",
  recursion: "M12 7a5 5 0 1 1-2-4M10.5 .5v3h-3",
};

const KINDS = {
  plain: "A function",
  exec: "A node with exec",
  ask: "A question",
  signal: "Waits for a signal",
  sleep: "A sleep",
  recursion: "Runs a flow around it again",
  flow: "A nested flow",
  fan_out: "Branches that run at once",
  sub_flow: "A sub-flow with a state of its own",
};

const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}

const short = (name) => (name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH - 1)}…` : name);
const isSignal = (label) => label.startsWith("Signal(");
const moved = ({ x, y }, ...children) => svg("g", { transform: `translate(${x} ${y})` }, children);

/** Gives the picture, its size, and the elements of its `nodes` and `edges` for a run to mark. */
export function chart(graph) {
  const [nodes, edges] = [[], []];

  function selectable(node, { width, height }, shape, inner) {
    const count = svg("text");
    const badge = svg("g.visits", null, svg("rect", { y: -8, height: 16, rx: 8 }), count);
    const options = [node.batch && "for each item", node.checkpoint && "with checkpoints"].filter(Boolean);
    const title = svg("title", null, `${node.path}\n${[KINDS[node.kind], ...options].join(", ")}`);
    const handle = svg(
      "g.node",
      { class: inner && "group", tabindex: 0, role: "button", "aria-label": node.path },
      title,
      shape,
      badge,
    );
    nodes.push({ node, element: handle, badge });
    return { width, height, element: [handle, inner] };
  }

  function leaf(node) {
    const size = { width: Math.max(76, textWidth(short(node.name), "500 13px") + 44), height: NODE_HEIGHT };
    const stack = node.batch ? 4 : 0;
    return selectable(node, { width: size.width + stack, height: size.height + stack }, [
      node.batch && svg("rect.box", { ...size, x: stack, y: stack, rx: 8 }),
      svg("rect.box", { ...size, rx: 8 }),
      svg("path.icon", { d: ICONS[node.kind] ?? ICONS.plain, transform: "translate(10 9)" }),
      svg("text.name", { x: 31, y: NODE_HEIGHT / 2 }, short(node.name)),
    ]);
  }

  function group(node) {
    const inner = contents(node);
    const title = node.kind === "fan_out" ? "at once" : short(node.name) + (node.batch ? " · each item" : "");
    const width = Math.max(inner.width, textWidth(title, "500 12px") + 8) + 2 * PADDING;
    const size = { width, height: inner.height + TITLE_HEIGHT + PADDING };
    const shape = [svg("rect.box", { ...size, rx: 12 }), svg("text.name", { x: PADDING, y: 15 }, title)];
    return selectable(node, size, shape, moved({ x: (width - inner.width) / 2, y: TITLE_HEIGHT }, inner.element));
  }

  const box = (node) => (node.nodes?.length ? group(node) : leaf(node));

  function end(label) {
    const text = label === "end" ? "end" : `end: ${short(label)}`;
    const size = { width: textWidth(text, "11px") + 24, height: 20 };
    const element = svg(
      "g.end",
      null,
      svg("rect", { ...size, rx: 10 }),
      svg("text", { x: size.width / 2, y: 10 }, text),
    );
    return { ...size, element };
  }

  function contents(node) {
    const [first] = node.nodes;
    if (node.kind === "sub_flow" && first.kind === "flow" && first.path === node.path) return contents(first);
    const boxes = node.nodes.map(box);
    const [ends, ways] = [new Map(), new Map()];
    for (const { from, to, label } of node.edges ?? []) {
      if (typeof to !== "number" && !ends.has(to)) ends.set(to, boxes.push(end(to)) - 1);
      const way = { from, to: ends.get(to) ?? to, labels: [] };
      // Labels that lead the same way share one line.
      const key = `${way.from} ${way.to}`;
      if (!ways.has(key)) ways.set(key, way);
      ways.get(key).labels.push(label);
    }
    const lines = [...ways.values()].map((way) => {
      const text = way.labels.join() === "default" ? "" : short(way.labels.join(", "));
      return { ...way, text, labelWidth: text ? textWidth(text, "11px") + 10 : 0 };
    });
    const { width, height, corners, routes } = layOut(boxes, lines);
    const drawn = lines.map((line, at) => edge(node, line, routes[at]));
    return { width, height, element: [drawn, boxes.map(({ element }, at) => moved(corners[at], element))] };
  }

  function edge(flow, { from, to, labels, text, labelWidth }, { path, label, tip }) {
    const title = svg("title");
    const element = svg(
      "g.edge",
      { class: [labels.includes("Err") && "on-error", labels.some(isSignal) && "on-signal"] },
      title,
      svg("path.line", { d: path }),
      svg("path.tip", { d: "M0 0l-3.5-6h7z", transform: `translate(${tip.x} ${tip.y}) rotate(${tip.angle})` }),
      text &&
        moved(
          label,
          svg("rect", { x: -labelWidth / 2, y: -8, width: labelWidth, height: 16, rx: 4 }),
          svg("text", null, text),
        ),
    );
    edges.push({ from: flow.nodes[from], to: flow.nodes[to] ?? null, labels, element, title });
    return element;
  }

  const top = graph.kind === "flow" && graph.nodes?.length ? contents(graph) : box(graph);
  const [width, height] = [top.width + 48, top.height + 36];
  const element = svg(
    "svg",
    { viewBox: `-24 -18 ${width} ${height}`, role: "group", "aria-label": "The flow's graph" },
    top.element,
  );
  return { element, width, height, nodes, edges };
}
