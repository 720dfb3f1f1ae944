// A scale of time that draws long waits short, so that a day's wait does not hide a second's work.

/** A shorter pause, in seconds, is drawn as it is. */
const MIN_FOLDED = 0.5;

/** The share of the width that all folded waits take together, at most. */
const FOLDED_SHARE = 0.36;

/**
 * @param {[number, number][]} busy The spans in which work was done.
 * @returns `at` gives a time's place from 0 to 1, `timeAt` does the reverse, and `folds` has the places of the waits.
 */
export function timeScale(start, end, busy) {
  const idle = [];
  let reached = start;
  for (const [from, to] of [...busy.toSorted((a, b) => a[0] - b[0]), [end, end]]) {
    if (from - reached > MIN_FOLDED) idle.push([reached, from]);
    reached = Math.max(reached, to);
  }
  const kept = Math.max(
    1e-4,
    idle.reduce((left, [from, to]) => left - (to - from), end - start),
  );
  const foldWidth = (kept * FOLDED_SHARE) / (1 - FOLDED_SHARE) / Math.max(2, idle.length);
  // With no work to make room for, the scale may as well be even.
  const folded = kept > 1e-4 ? idle.filter(([from, to]) => to - from > foldWidth) : [];

  // Each corner is a time and its place. Between two of them the scale is even.
  const corners = [[start, 0]];
  const add = (time, width = time - corners.at(-1)[0]) => corners.push([time, corners.at(-1)[1] + width]);
  for (const [from, to] of folded) (add(from), add(to, foldWidth));
  add(Math.max(end, start + 1e-4));
  const whole = corners.at(-1)[1];

  const convert = (from, to) => (value) => {
    const next = corners.findIndex((corner) => corner[from] > value);
    if (next <= 0) return corners.at(next)[to];
    const [a, b] = [corners[next - 1], corners[next]];
    return a[to] + ((value - a[from]) / (b[from] - a[from])) * (b[to] - a[to]);
  };
  const at = (time) => convert(0, 1)(time) / whole;
  return { at, timeAt: (place) => convert(1, 0)(place * whole), folds: folded.map((span) => span.map(at)) };
}
