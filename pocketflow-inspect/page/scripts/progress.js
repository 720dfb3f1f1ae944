// Relating a run's steps to its flow's graph, by their paths, as in Review/Grade[2]/load.

const joined = (prefix, name) => [prefix, name].filter(Boolean).join("/");

const withoutIndices = (path) => path.replace(/\[\d+\]/g, "");

/** Gives each node of a graph its `path`, and gives all nodes by path. */
export function nodesOf(graph) {
  const nodes = new Map();
  const visit = (node, prefix) => {
    node.path = joined(prefix, node.name);
    if (!nodes.has(node.path)) nodes.set(node.path, node);
    // The paths of branches leave out their fan-out.
    for (const inner of node.nodes ?? []) visit(inner, node.kind === "fan_out" ? prefix : node.path);
  };
  if (graph) visit(graph, "");
  return nodes;
}

export const isInside = (path, outer) => path.startsWith(`${outer}/`) || path.startsWith(`${outer}[`);

export const nodeAt = (nodes, path) => nodes.get(withoutIndices(path));

export const waits = (node) => ["ask", "signal", "sleep"].includes(node?.kind);

/** Whether the work at `path` is this node's, or that of a node inside it. */
export function holds(node, path) {
  const plain = withoutIndices(path);
  if (plain === node.path || plain.startsWith(`${node.path}/`)) return true;
  return node.kind === "fan_out" && node.nodes.some((branch) => holds(branch, path));
}

export function stepName({ number, path, since }, { graph, run }) {
  if (since == null && !(number > 0 && number === run.first_step))
    return number === 0 ? "Start" : `Forked after ${path}`;
  if (path === "(update)") return "State edited";
  return (
    path.replace(/\[(?!\d+\])(.*)\]$/, (_, branches) => branches.replaceAll(", ", " + ")) || graph?.name || "The node"
  );
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/**
 * Counts visits and ways taken. `tally` covers all saved steps. `inner` has the actions of the nodes
 * inside the steps that the timeline shows, and `next` is where the run stands.
 */
export function progress(nodes, tally, inner, next) {
  const saved = new Map(tally.nodes.map((visits) => [visits.path, visits]));
  const actionsOf = (node) =>
    new Map(Object.entries(saved.get(node.path)?.actions ?? (Object.hasOwn(inner, node.path) ? inner[node.path] : {})));
  const moves = tally.nodes.flatMap(({ path, followers }) =>
    Object.entries(followers).map(([to, count]) => [path, to, count]),
  );
  if (next && tally.is_complete && tally.last_path != null) moves.push([tally.last_path, next, 1]);

  function visits(node) {
    const own = saved.get(node.path)?.count ?? sum([...actionsOf(node).values()]);
    if (own > 0) return own;
    const fanOut = [...nodes.values()].find((outer) => outer.kind === "fan_out" && outer.nodes.includes(node));
    if (fanOut && saved.has(fanOut.path)) return saved.get(fanOut.path).count;
    return node.nodes?.length ? visits(node.nodes[0]) : 0;
  }

  /** How often the run went from one member of a flow to another, which is null for the end. */
  function taken(from, to, labels) {
    const actions = actionsOf(from);
    if (actions.size > 0) return sum(labels.map((label) => actions.get(label) ?? 0));
    // A nested flow has no step of its own, so its way out shows in the step that came next.
    const leads = (path) => to != null && from !== to && holds(to, path);
    return sum(moves.filter(([before, after]) => holds(from, before) && leads(after)).map(([, , count]) => count));
  }

  return { visits, taken };
}
