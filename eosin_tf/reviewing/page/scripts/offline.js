// The count under decisions, for the page that has no server to ask.
// tests/test_offline_count.py holds its answers to those of app/answers.py.

import { decisionsOf } from "./decisions.js";
import { distance, insidePolygons, makeIndex } from "./geometry.js";

// An outcome is one byte, with the missed cells above these two bits.
const REAL = 1;
const IN_REGION = 2;

/** @returns {Promise<(question: Question) => Answer>} */
export async function makeOfflineCounter(data) {
  const { rules, replicates } = data;
  const outcomes = await inflate(replicates.outcomes);
  const outcomesOf = (row) =>
    outcomes.subarray(row * rules.replicates, (row + 1) * rules.replicates);

  return ({ actions, centres }) => {
    const { standing, cells, areas } = decisionsOf(actions, data);
    const { positions, verdicts } = placeVerdicts(cells, data);
    const points = positions.map((at, row) =>
      decidePoint(at, verdicts[row]?.verdict, outcomesOf(row), areas, data),
    );
    const rowsIn = makeIndex(positions, data.radius + rules.roundingSlack);
    const totalsOf = (rows) =>
      sumWeights(
        rows.map((row) => points[row]),
        rules.replicates,
      );

    const sumIn = (centre, n) =>
      rowsIn(centre).reduce((sum, row) => sum + points[row].weights[n], 0);
    let totals = replicates.ownCentres.map(sumIn);
    let mostAccepted = 0;
    const known = [...data.fields, ...areas].map(({ centre }) => centre).filter(Boolean);
    for (const centre of [...known, ...fullestFields(points, data)]) {
      const rows = rowsIn(centre);
      const own = totalsOf(rows);
      totals = totals.map((total, n) => Math.max(total, own[n]));
      mostAccepted = Math.max(mostAccepted, rows.filter((row) => points[row].isAccepted).length);
    }
    if (!standing.length) totals = replicates.ownTotals ?? totals;

    const isIncluded = ({ verdict }) => verdict === "included";
    const hasRegion = data.hasPeak || !data.hasFields || areas.some(isIncluded);
    const hasTissue = hasRegion && !points.every(({ isExcluded }) => isExcluded);
    const maySettleLow =
      !areas.every(isIncluded) && data.hasPeak && !data.isWarned && !data.isPartial;
    /** @type {Answer["thresholds"]} */
    const thresholds = {};
    for (const least of hasTissue ? rules.thresholds : []) {
      const chance = chanceOf(totals, least);
      const low = maySettleLow && chance < rules.settledChance ? "low" : null;
      thresholds[least] = { chance, settled: mostAccepted >= least ? "high" : low };
    }
    return {
      peak: hasTissue ? estimateOf(totals) : null,
      thresholds,
      most_accepted: mostAccepted,
      fields: centres.map((centre) => {
        const rows = rowsIn(centre).sort((a, b) => a - b);
        return { ...estimateOf(totalsOf(rows)), centre, rows };
      }),
      verdicts,
      counts: points.map(({ counts }) => counts),
      excluded: points.map(({ isExcluded }) => isExcluded),
    };
  };
}

async function inflate(base64) {
  const reply = await fetch(`data:;base64,${base64}`);
  const stream = reply.body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// The nearest pairs first. An accepted cell that matches no candidate becomes a further point.
function placeVerdicts(cells, data) {
  const positions = [...data.points];
  const near = makeIndex(
    positions.slice(0, data.cells.length),
    data.rules.sameCellUm / data.blankReview.mpp,
  );
  const pairs = cells.flatMap(({ at }, number) =>
    near(at).map((row) => [distance(at, positions[row]), number, row]),
  );
  pairs.sort((a, b) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2]);
  /** @type {Answer["verdicts"]} */
  const verdicts = {};
  const unmatched = new Set(cells);
  for (const [, number, row] of pairs) {
    if (!verdicts[row] && unmatched.delete(cells[number])) verdicts[row] = cells[number];
  }
  for (const cell of unmatched) {
    if (cell.verdict === "accepted") verdicts[positions.push(cell.at) - 1] = cell;
  }
  return { positions, verdicts };
}

// `stored` has an outcome for each replicate, and none for an added cell.
function decidePoint(at, verdict, stored, areas, data) {
  const { replicates } = data.rules;
  const around = areas
    .filter(({ polygons }) => insidePolygons(at, polygons))
    .map((area) => area.verdict);
  const isConfirmed = around.includes("confirmed");
  const marked = around.findLast((name) => name !== "confirmed");
  const isExcluded = marked === "excluded";
  const isAccepted = verdict === "accepted";
  const isForcedIn = isAccepted || marked === "included" || !data.hasFields;
  let inside = 0;
  for (let n = 0; n < stored.length; n++) if (stored[n] & IN_REGION) inside++;
  const counts = !isExcluded && (isForcedIn || 2 * inside >= replicates);
  const isRegionKnown = isForcedIn || isConfirmed || isExcluded;
  const weights = new Uint8Array(replicates);
  let sum = 0;
  for (let n = 0; n < replicates && verdict !== "rejected"; n++) {
    if (!(isRegionKnown ? counts : stored[n] & IN_REGION)) continue;
    weights[n] = (isAccepted ? 1 : stored[n] & REAL) + (isConfirmed ? 0 : stored[n] >> 2);
    sum += weights[n];
  }
  return { at, weights, sum, counts, isExcluded, isAccepted: isAccepted && !isExcluded };
}

// The centres of a lattice's fullest fields, judged with each point moved to its nearest node.
function fullestFields(points, data) {
  const steps = data.rules.latticeSteps;
  const spacing = data.radius / steps;
  const nodes = points.map(({ at }) =>
    at.map((value) => Math.floor(value / spacing + 0.5) + steps),
  );
  const [width, height] = [0, 1].map(
    (axis) => nodes.reduce((most, node) => Math.max(most, node[axis]), 0) + steps + 1,
  );
  const offsets = [];
  for (let down = -steps; down <= steps; down++) {
    for (let across = -steps; across <= steps; across++) {
      if (Math.hypot(across, down) <= steps) offsets.push(down * width + across);
    }
  }
  const sums = new Float64Array(width * height);
  nodes.forEach(([x, y], row) => {
    for (const offset of offsets) sums[y * width + x + offset] += points[row].sum;
  });
  const occupied = [...sums.keys()].filter((node) => sums[node]);
  const fullest = occupied.sort((a, b) => sums[b] - sums[a]).slice(0, data.rules.latticeFields);
  return fullest.map((node) =>
    [node % width, Math.floor(node / width)].map((n) => (n - steps) * spacing),
  );
}

function sumWeights(points, replicates) {
  const totals = new Int32Array(replicates);
  for (const { weights, sum } of points) {
    if (sum) for (let n = 0; n < replicates; n++) totals[n] += weights[n];
  }
  return totals;
}

function chanceOf(totals, least) {
  const reached = totals.filter((total) => total >= least).length;
  return Number(((reached + 0.5) / (totals.length + 1)).toFixed(4));
}

function estimateOf(totals) {
  const sorted = Int32Array.from(totals).sort();
  const quantile = (percent) => sorted[Math.ceil((percent * sorted.length) / 100) - 1];
  return { count: quantile(50), interval: [quantile(5), quantile(95)] };
}
