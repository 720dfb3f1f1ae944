// The graph's layout and the timeline's scale, which need no browser.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { it } from "node:test";

/** The page's folder has no package.json to tell Node.js that its scripts are modules. */
async function load(name) {
  const text = await readFile(new URL(`../page/scripts/${name}`, import.meta.url));
  return import(`data:text/javascript;base64,${text.toString("base64")}`);
}

const [{ layOut }, { timeScale }] = await Promise.all(["layout.js", "scale.js"].map(load));

it("random graphs with loops get boxes and labels that fit and never overlap", () => {
  let seed = 7;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  for (let round = 0; round < 200; round++) {
    const boxes = Array.from({ length: 1 + below(12) }, () => ({ width: 76 + below(200), height: 32 + below(3) * 60 }));
    const edges = Array.from({ length: below(20) }, () => ({
      from: below(boxes.length),
      to: below(boxes.length),
      labelWidth: below(2) * 60,
    }));
    const distinct = [...new Map(edges.map((edge) => [`${edge.from} ${edge.to}`, edge])).values()];
    const { width, height, corners, routes } = layOut(boxes, distinct);
    const labels = routes.map(({ label }, at) => ({
      x: label.x - 30,
      y: label.y - 8,
      width: distinct[at].labelWidth,
      height: 16,
    }));
    const all = [...boxes.map((box, at) => ({ ...box, ...corners[at] })), ...labels.filter((label) => label.width > 0)];
    for (const a of all) {
      assert.ok(
        a.x > -0.01 && a.y > -0.01 && a.x + a.width < width + 0.01 && a.y + a.height < height + 0.01,
        `round ${round}`,
      );
      const overlaps = (b) =>
        a !== b && a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
      assert.ok(!all.some(overlaps), `round ${round}`);
    }
    assert.ok(routes.every(({ path }) => !path.includes("NaN")));
  }
});

it("a day's wait leaves most of the width to the seconds of work around it", () => {
  const { at, timeAt, folds } = timeScale(0, 86_402, [
    [0, 1],
    [86_401, 86_402],
  ]);
  assert.deepEqual([at(0), at(86_402), folds.length], [0, 1, 1]);
  assert.ok(at(1) > 0.33 && at(86_401) < 0.67);
  assert.ok(Math.abs(timeAt(at(40_000)) - 40_000) < 1e-6);
});
