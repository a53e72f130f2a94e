// The count under decisions, for the page that has no server to ask: counting/reviewed.py, and no
// more. tests/test_offline_count.py holds its answers to those of app/answers.py.

import { decisionsOf } from "./decisions.js";
import { distance, insidePolygons, makeIndex } from "./geometry.js";

// An outcome is one byte, with the missed cells above these two bits.
const [REAL, IN_REGION] = [1, 2];

/** @returns {Promise<(question: Question) => Answer>} */
export async function makeOfflineCounter(data) {
  const { rules, replicates } = data;
  const { body } = await fetch(`data:;base64,${replicates.outcomes}`);
  const inflated = new Response(body.pipeThrough(new DecompressionStream("deflate")));
  const outcomes = new Uint8Array(await inflated.arrayBuffer());

  return ({ actions, centres }) => {
    const { standing, cells, areas } = decisionsOf(actions, data);
    const { positions, verdicts } = placeVerdicts(cells, data);
    const points = positions.map((at, row) => {
      const stored = outcomes.subarray(row * rules.replicates, (row + 1) * rules.replicates);
      return decidePoint(at, verdicts[row], stored, areas, data);
    });
    const rowsIn = makeIndex(positions, data.radius + rules.roundingSlack);
    const pointsIn = (centre) => rowsIn(centre).map((row) => points[row]);
    const totalsOf = (members) => sumWeights(members, rules.replicates);

    const known = [...data.fields, ...areas].map(({ centre }) => centre).filter(Boolean);
    let totals = replicates.ownCentres.map((centre, n) =>
      pointsIn(centre).reduce((sum, { weights }) => sum + weights[n], 0),
    );
    let [mostAccepted, peakField] = [0, { rank: -1, centre: null, isRead: false }];
    for (const centre of [...known, ...fullestFields(points, data)]) {
      const members = pointsIn(centre);
      const own = totalsOf(members);
      totals = totals.map((total, n) => Math.max(total, own[n]));
      mostAccepted = Math.max(mostAccepted, members.filter((one) => one.isAccepted).length);
      const { count } = estimateOf(own);
      const unread = () => estimateOf(totalsOf(members.filter((one) => !one.isConfirmed))).count;
      const tissue = members.filter((one) => one.counts);
      const isRead =
        tissue.some((one) => one.isConfirmed) && unread() <= rules.mostUnreadShare * count;
      const rank = 4 * count + 2 * Number(isRead) + Number(tissue.length > 0);
      if (rank > peakField.rank) peakField = { rank, centre, isRead };
    }
    if (!standing.length) totals = replicates.ownTotals ?? totals;

    const peak = estimateOf(totals);
    let acceptedInEach = mostAccepted;
    const [{ fields }] = rules.thresholds;
    if (fields > 1) {
      const accepted = (centre) => pointsIn(centre).filter((one) => one.isAccepted).length;
      acceptedInEach = leastInEach(known, accepted, fields, rules.leastGapRadii * data.radius);
      const cellsAt = (centre, n) =>
        centre[0] === null ? 0 : pointsIn(centre).reduce((sum, one) => sum + one.weights[n], 0);
      totals = standing.length
        ? replicates.ownFields.map((own, n) => Math.min(...own.map((at) => cellsAt(at, n))))
        : replicates.ownWeakest;
      peakField.isRead = true; // There is no low count to settle here.
    }

    const drawn = areas.map(({ verdict }) => verdict).filter((name) => name !== "confirmed");
    const hasRegion = data.hasPeak || !data.hasFields || drawn.includes("included");
    const hasTissue = hasRegion && (!drawn.length || points.some((one) => one.counts));
    const atThreshold = ({ least }) => {
      const reached = totals.filter((total) => total >= least).length;
      const chance = Number(((reached + 0.5) / (totals.length + 1)).toFixed(4));
      const isLow = peakField.isRead && data.canBeLow && chance < rules.settledChance;
      const low = isLow ? "low" : null;
      return [least, { chance, settled: acceptedInEach >= least ? "high" : low }];
    };
    return {
      peak: hasTissue ? peak : null,
      thresholds: Object.fromEntries(hasTissue ? rules.thresholds.map(atThreshold) : []),
      most_accepted: mostAccepted,
      accepted_in_each: acceptedInEach,
      unread_peak: hasTissue && !peakField.isRead ? peakField.centre : null,
      fields: centres.map((centre) => ({
        centre,
        rows: rowsIn(centre).sort((a, b) => a - b),
        estimate: estimateOf(totalsOf(pointsIn(centre))),
      })),
      verdicts,
      counts: points.map((one) => one.counts),
      excluded: points.map((one) => one.isExcluded),
      confirmed: points.map((one) => one.isConfirmed),
    };
  };
}

// The most that so many of these fields each hold, without overlapping.
function leastInEach(centres, countOf, fields, gap) {
  const leastOf = (order) => {
    const taken = [];
    for (const centre of order)
      if (taken.length < fields && taken.every((other) => distance(centre, other) >= gap))
        taken.push(centre);
    return taken.length === fields ? Math.min(...taken.map(countOf)) : 0;
  };
  return Math.max(leastOf(centres), leastOf(centres.toSorted((a, b) => countOf(b) - countOf(a))));
}

// The nearest pairs first. An accepted cell that matches no candidate becomes a further point.
function placeVerdicts(cells, data) {
  const positions = [...data.points];
  const near = makeIndex(positions.slice(0, data.cells.length), data.rules.sameCellUm / data.mpp);
  const pairs = cells.flatMap(({ at }, number) =>
    near(at).map((row) => [distance(at, positions[row]), number, row]),
  );
  pairs.sort((a, b) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2]);
  /** @type {Answer["verdicts"]} */
  const verdicts = {};
  const unmatched = new Set(cells);
  for (const [, number, row] of pairs)
    if (!verdicts[row] && unmatched.delete(cells[number])) verdicts[row] = cells[number];
  for (const cell of unmatched)
    if (cell.verdict === "accepted") verdicts[positions.push(cell.at) - 1] = cell;
  return { positions, verdicts };
}

// `stored` has an outcome for each replicate, and none for an added cell.
function decidePoint(at, given, stored, areas, data) {
  const { replicates } = data.rules;
  const around = areas.filter((area) => insidePolygons(at, area.polygons)).map((a) => a.verdict);
  const marked = around.findLast((name) => name !== "confirmed");
  const isOutside = !stored.length && data.roi !== null && !insidePolygons(at, data.roi);
  const isExcluded = isOutside || marked === "excluded";
  const isAccepted = given?.verdict === "accepted";
  const isForcedIn = isAccepted || marked === "included" || !data.hasFields;
  let inside = 0;
  for (const outcome of stored) if (outcome & IN_REGION) inside++;
  const counts = !isExcluded && (isForcedIn || 2 * inside >= replicates);
  const wasHidden = given?.verdict === "unseen" && given.as_shown;
  const isConfirmed = around.includes("confirmed") && !(wasHidden && counts);
  const isRegionKnown = isForcedIn || isConfirmed || isExcluded;
  const weights = new Uint8Array(replicates);
  let sum = 0;
  for (let n = 0; n < replicates && given?.verdict !== "rejected"; n++) {
    if (!(isRegionKnown ? counts : stored[n] & IN_REGION)) continue;
    weights[n] = (isAccepted ? 1 : stored[n] & REAL) + (isConfirmed ? 0 : stored[n] >> 2);
    sum += weights[n];
  }
  return { at, weights, sum, counts, isExcluded, isConfirmed, isAccepted: isAccepted && counts };
}

// The centres of a lattice's fullest fields, judged with each point moved to its nearest node.
function fullestFields(points, data) {
  const steps = data.rules.latticeSteps;
  const spacing = data.radius / steps;
  const [width, height] = [0, 1].map(
    (axis) => Math.ceil(Math.max(...points.map(({ at }) => at[axis])) / spacing) + 2 * steps + 1,
  );
  const sums = new Float64Array(width * height);
  for (const { at, sum } of points) {
    const [x, y] = at.map((value) => Math.floor(value / spacing + 0.5) + steps);
    for (let down = -steps; down <= steps; down++)
      for (let across = -steps; across <= steps; across++)
        if (across ** 2 + down ** 2 <= steps ** 2) sums[(y + down) * width + x + across] += sum;
  }
  const occupied = [...sums.keys()].filter((node) => sums[node]);
  return occupied
    .sort((a, b) => sums[b] - sums[a])
    .slice(0, data.rules.latticeFields)
    .map((node) => [node % width, Math.floor(node / width)].map((n) => (n - steps) * spacing));
}

function sumWeights(points, replicates) {
  const totals = new Int32Array(replicates);
  for (const { weights, sum } of points)
    if (sum) for (let n = 0; n < replicates; n++) totals[n] += weights[n];
  return totals;
}

function estimateOf(totals) {
  const sorted = Int32Array.from(totals).sort();
  const quantile = (percent) => sorted[Math.ceil((percent * sorted.length) / 100) - 1];
  return { count: quantile(50), interval: [quantile(5), quantile(95)] };
}
