// Lays out a directed graph from top to bottom, in layers, with few crossings.
//
// Nodes take the even layers. An edge has a cell in each layer that it passes, which keeps it clear
// of nodes and holds its label.

const GAP = { layers: 13, nodes: 22, edges: 14 };
const LABEL_HEIGHT = 16;
const LOOP_REACH = 20;
const ROUNDS = 96;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/**
 * @param {{width: number, height: number}[]} boxes The first is where the flow begins.
 * @param {{from: number, to: number, labelWidth: number}[]} edges
 * @returns The size, the top left corner of each box, and the `path` and `label` point of each edge.
 */
export function layOut(boxes, edges) {
  const backwards = edgesThatCloseLoops(boxes, edges);
  const ends = (edge) => (backwards.has(edge) ? [edge.to, edge.from] : [edge.from, edge.to]);
  const links = edges.filter((edge) => edge.from !== edge.to);
  const ranks = longestPaths(boxes, links.map(ends));

  const layers = [];
  const cell = (rank, size) => {
    const made = { ...size, rank, above: [], below: [], x: 0 };
    (layers[rank] ??= []).push(made);
    return made;
  };
  const cells = boxes.map(({ width, height }, at) => {
    const loop = edges.find((edge) => edge.from === at && edge.to === at);
    return cell(ranks[at], { width, height, right: loop ? LOOP_REACH + loop.labelWidth + 4 : 0, isNode: true });
  });
  const chains = new Map();
  for (const edge of links) {
    const [top, bottom] = ends(edge).map((at) => cells[at]);
    const labelRank = backwards.has(edge) ? bottom.rank - 1 : top.rank + 1;
    const chain = [top];
    for (let rank = top.rank + 1; rank < bottom.rank; rank++) {
      const width = rank === labelRank ? edge.labelWidth : 0;
      chain.push(cell(rank, { width, height: width ? LABEL_HEIGHT : 0, right: 0, isBackwards: backwards.has(edge) }));
    }
    chain.push(bottom);
    chain.slice(1).forEach((lower, at) => (chain[at].below.push(lower), lower.above.push(chain[at])));
    chains.set(edge, chain);
  }

  untangle(layers);
  const [width, height] = [placeAcross(layers), placeDown(layers)];
  return {
    width,
    height,
    corners: cells.map((cell) => ({ x: cell.x - cell.width / 2, y: cell.y - cell.height / 2 })),
    routes: edges.map((edge) =>
      chains.has(edge) ? route(chains.get(edge), backwards.has(edge)) : loop(cells[edge.from], edge),
    ),
  };
}

function edgesThatCloseLoops(boxes, edges) {
  const [closing, seen, open] = [new Set(), new Set(), new Set()];
  const visit = (at) => {
    if (seen.has(at)) return;
    seen.add(at);
    open.add(at);
    for (const edge of edges.filter((edge) => edge.from === at)) open.has(edge.to) ? closing.add(edge) : visit(edge.to);
    open.delete(at);
  };
  boxes.forEach((_, at) => visit(at));
  return closing;
}

function longestPaths(boxes, links) {
  const ranks = [];
  const rank = (at) =>
    (ranks[at] ??= Math.max(0, ...links.filter(([, to]) => to === at).map(([from]) => rank(from) + 2)));
  return boxes.map((_, at) => rank(at));
}

/** Sorts each layer by where its neighbours are, up and down in turn, and keeps the best order. */
function untangle(layers) {
  const number = (layer) => layer.forEach((cell, at) => (cell.place = at));
  const crossings = (layer) => {
    const lines = layer.flatMap((cell) => cell.below.map((lower) => [cell.place, lower.place]));
    return sum(lines.map(([a, b]) => lines.filter(([c, d]) => a < c && b > d).length));
  };
  // The seed is fixed, so that a graph always looks the same.
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  layers.forEach(number);
  let best = { count: Infinity };
  for (let round = 0; round < ROUNDS && best.count > 0; round++) {
    const [side, sweep] = round % 2 ? ["below", layers.toReversed()] : ["above", layers];
    for (const layer of sweep) {
      for (const cell of layer) {
        const centre = cell[side].length ? sum(cell[side].map(({ place }) => place)) / cell[side].length : cell.place;
        // Later rounds break ties by chance, which gets out of an order that no sweep improves.
        cell.wanted = centre + (round > 1 ? random() / 100 : 0);
      }
      number(layer.sort((a, b) => a.wanted - b.wanted));
    }
    const count = sum(layers.map(crossings));
    if (count < best.count) best = { count, layers: layers.map((layer) => [...layer]) };
  }
  best.layers.forEach((layer, rank) => number((layers[rank] = layer)));
}

/** Moves each cell towards its neighbours, and then straightens the lines. Gives the whole width. */
function placeAcross(layers) {
  const mean = (cell, others) => (others.length ? sum(others.map(({ x }) => x)) / others.length : cell.x);
  const onward = (cells) =>
    cells.some((cell) => !cell.isBackwards) ? cells.filter((cell) => !cell.isBackwards) : cells;
  for (let round = 0; round < ROUNDS; round++) {
    for (const layer of round % 2 ? layers.toReversed() : layers) {
      settle(layer, (cell) => mean(cell, onward([...cell.above, ...cell.below])));
    }
  }
  for (const layer of layers.slice(1)) {
    const followsOne = (cell) => cell.above.length === 1 && (!cell.above[0].isNode || cell.above[0].below.length === 1);
    const under = (cell) => onward(cell.above).length === 1 && cell.isNode;
    settle(layer, (cell) => (followsOne(cell) || under(cell) ? onward(cell.above)[0].x : cell.x));
  }
  // An edge bends as it leaves a node, and then runs straight through its label.
  for (const layer of layers.filter((_, rank) => rank % 2 === 1)) {
    settle(layer, (cell) => (cell.above[0].isNode && !cell.isBackwards ? port(cell.below[0], "above", cell) : cell.x));
  }
  const cells = layers.flat();
  const left = Math.min(...cells.map((cell) => cell.x - cell.width / 2));
  for (const cell of cells) cell.x -= left;
  return Math.max(...cells.map((cell) => cell.x + cell.width / 2 + cell.right));
}

/** Puts a layer's cells as near to where they want to be as their order and widths allow. */
function settle(layer, wanted) {
  const groups = [];
  let offset = 0;
  layer.forEach((cell, at) => {
    const left = layer[at - 1];
    if (left)
      offset += (left.width + cell.width) / 2 + left.right + (left.isNode || cell.isNode ? GAP.nodes : GAP.edges);
    const weight = cell.isNode ? 4 : 1;
    let group = { members: [[cell, offset]], weight, start: wanted(cell) - offset };
    // Cells that would overlap move as one.
    while (groups.length > 0 && groups.at(-1).start > group.start) {
      const other = groups.pop();
      const weight = other.weight + group.weight;
      group = {
        members: [...other.members, ...group.members],
        weight,
        start: (other.start * other.weight + group.start * group.weight) / weight,
      };
    }
    groups.push(group);
  });
  for (const { members, start } of groups) for (const [cell, offset] of members) cell.x = start + offset;
}

function placeDown(layers) {
  let top = 0;
  for (const layer of layers) {
    const height = Math.max(...layer.map((cell) => cell.height));
    for (const cell of layer) Object.assign(cell, { y: top + height / 2, top, bottom: top + height });
    // A line that runs far sideways needs more room to bend.
    const reach = Math.max(
      0,
      ...layer.flatMap((cell) =>
        cell.below.map((lower) => Math.abs(port(cell, "below", lower) - port(lower, "above", cell))),
      ),
    );
    top += height + GAP.layers + Math.min(18, reach / 6);
  }
  return top - GAP.layers;
}

/** Where the line to `other` meets a cell. The lines on one side of a node are spread along it. */
function port(cell, side, other) {
  if (!cell.isNode) return cell.x;
  const others = cell[side].toSorted((a, b) => a.x - b.x);
  const [at, reach, spacing] = [
    others.indexOf(other),
    Math.max(0, cell.width / 2 - 16),
    Math.min(14, cell.width / (others.length + 1)),
  ];
  const [least, most] = [cell.x - reach + at * spacing, cell.x + reach - (others.length - 1 - at) * spacing];
  return least > most ? (least + most) / 2 : Math.min(most, Math.max(least, other.x));
}

function route(chain, isBackwards) {
  const [top, bottom, between] = [chain[0], chain.at(-1), chain.slice(1, -1)];
  const [start, end] = [port(top, "below", chain[1]), port(bottom, "above", chain.at(-2))];
  const points = [
    [start, top.y + top.height / 2],
    [start, top.bottom],
    // A cell that only passes between two layers of nodes would put a kink in a short edge.
    ...between
      .filter((cell) => cell.width > 0 || cell.rank % 2 === 0)
      .flatMap((cell) => [
        [cell.x, cell.top],
        [cell.x, cell.bottom],
      ]),
    [end, bottom.top],
    [end, bottom.y - bottom.height / 2],
  ];
  if (isBackwards) points.reverse();
  const curves = points.slice(1).map(([x, y], at) => {
    const middle = (points[at][1] + y) / 2;
    return `C${points[at][0]} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  const label = isBackwards ? between.at(-1) : between[0];
  const [x, y] = points.at(-1);
  return {
    path: `M${points[0].join(" ")}${curves.join("")}`,
    label: { x: label.x, y: label.y },
    tip: { x, y, angle: isBackwards ? 180 : 0 },
  };
}

function loop(cell, { labelWidth }) {
  const [x, y, reach] = [cell.x + cell.width / 2, cell.y, LOOP_REACH * 1.3];
  return {
    path: `M${x} ${y - 8}C${x + reach} ${y - 12} ${x + reach} ${y + 10} ${x} ${y + 8}`,
    label: { x: x + LOOP_REACH + 4 + labelWidth / 2, y },
    tip: { x, y: y + 8, angle: 90 },
  };
}
