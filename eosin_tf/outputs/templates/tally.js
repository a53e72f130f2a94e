// The count under a reader's decisions. It repeats reviewing/tally.py, and tests hold it to that.

async function makeTally(data) {
  const packed = await (await fetch(`data:;base64,${data.outcomes}`)).blob();
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  // One byte a point and replicate: whether it is real, whether it is in the region, missed cells.
  const outcomes = new Uint8Array(await new Response(stream).arrayBuffer());
  const { rules } = data;
  const { replicates } = rules;
  const radius = data.radius + rules.roundingSlack;
  const outcomesOf = (row) => outcomes.subarray(row * replicates, (row + 1) * replicates);
  const isUsuallyInside = data.points.map((_, row) => {
    const inside = outcomesOf(row).reduce((sum, outcome) => sum + (outcome & 2), 0) / 2;
    return !data.hasFields || 2 * inside >= replicates;
  });
  const candidatesNear = makeIndex(data.points.slice(0, data.cells.length), rules.sameCellUm / data.blankReview.mpp);
  const insideOf = new WeakMap();
  const weighed = [];

  // The nearest pairs first.
  function matchVerdicts(cells) {
    const pairs = cells.flatMap(({ at }, number) => candidatesNear(at).map((row) => [distance(at, data.points[row]), number, row]));
    const [verdictOf, matched] = [new Map(), new Set()];
    for (const [, number, row] of pairs.sort((a, b) => a[0] - b[0] || a[1] - b[1] || a[2] - b[2])) {
      if (matched.has(number) || verdictOf.has(row)) continue;
      matched.add(number);
      verdictOf.set(row, cells[number]);
    }
    return { verdictOf, added: cells.filter(({ verdict }, number) => verdict === "accepted" && !matched.has(number)) };
  }

  function decide({ cells, areas }) {
    const { verdictOf, added } = matchVerdicts(cells);
    const points = [
      ...data.points.map((at, row) => ({ at, row, cell: data.cells[row], given: verdictOf.get(row) })),
      ...added.map((given) => ({ at: given.at, given })),
    ];
    for (const area of areas) {
      if (!insideOf.has(area)) insideOf.set(area, data.points.map((at) => insidePolygons(at, area.polygons)));
      const inside = insideOf.get(area);
      for (const point of points) {
        if (!(inside[point.row] ?? insidePolygons(point.at, area.polygons))) continue;
        if (area.verdict === "confirmed") point.isConfirmed = true;
        else point.marked = area.verdict;
      }
    }
    for (const point of points) {
      point.verdict = point.given?.verdict;
      const isForcedIn = point.verdict === "accepted" || point.marked === "included";
      point.counts = point.marked !== "excluded" && (isForcedIn || isUsuallyInside[point.row]);
      point.isRegionKnown = isForcedIn || point.isConfirmed || point.marked === "excluded" || !data.hasFields;
      Object.assign(point, weigh(point));
    }
    return points;
  }

  // A point's weight in each replicate. It is kept until a decision about the point changes.
  function weigh({ row, verdict, counts, isConfirmed, isRegionKnown }) {
    const state = `${verdict} ${counts} ${isConfirmed} ${isRegionKnown}`;
    if (weighed[row]?.state === state) return weighed[row];
    const stored = row === undefined ? new Uint8Array(replicates) : outcomesOf(row);
    const weights = new Uint8Array(replicates);
    let sum = 0;
    for (let n = 0; n < replicates && verdict !== "rejected"; n++) {
      const cells = (verdict === "accepted" ? 1 : stored[n] & 1) + (isConfirmed ? 0 : stored[n] >> 2);
      if (isRegionKnown ? counts : stored[n] & 2) sum += weights[n] = cells;
    }
    const result = { state, weights, sum };
    if (row !== undefined) weighed[row] = result;
    return result;
  }

  // The centres of the fullest fields, the fullest first, among those that `isFree` allows.
  function lattice(points, wanted, isFree = () => true) {
    const steps = rules.latticeSteps;
    const spacing = data.radius / steps;
    const nodes = points.map(({ at }) => at.map((value) => Math.floor(value / spacing + 0.5) + steps));
    const [width, height] = [0, 1].map((axis) => nodes.reduce((most, node) => Math.max(most, node[axis]), 0) + steps + 1);
    const offsets = [];
    for (let down = -steps; down <= steps; down++) for (let across = -steps; across <= steps; across++) {
      if (Math.hypot(across, down) <= steps) offsets.push(down * width + across);
    }
    const sums = new Float64Array(width * height);
    points.forEach(({ sum }, n) => {
      const node = nodes[n][1] * width + nodes[n][0];
      if (sum) for (const offset of offsets) sums[node + offset] += sum;
    });
    // One number sorts by the sum, and then by the node.
    const keys = sums.map((sum, node) => node - sum * sums.length).filter((key) => key < 0).sort();
    const centres = [];
    for (const key of keys) {
      const node = ((key % sums.length) + sums.length) % sums.length;
      const centre = [((node % width) - steps) * spacing, (Math.floor(node / width) - steps) * spacing];
      if (isFree(centre) && centres.push(centre) === wanted) break;
    }
    return centres;
  }

  function totalsOf(members) {
    const totals = new Int32Array(replicates);
    for (const point of members) addWeights(totals, point, 1);
    return totals;
  }

  function addWeights(totals, { weights, sum }, sign) {
    if (sum) for (let n = 0; n < replicates; n++) totals[n] += sign * weights[n];
  }

  return function tally(decisions) {
    const points = decide(decisions);
    const near = makeIndex(points.map(({ at }) => at), radius);
    const membersAt = (centre) => near(centre).map((row) => points[row]);
    const peaks = Int32Array.from(data.ownCentres, (centre, n) => near(centre).reduce((sum, row) => sum + points[row].weights[n], 0));

    // Neighbouring fields share most of their points, so only the difference is summed.
    const nodes = lattice(points, rules.latticeFields).sort((a, b) => a[1] - b[1] || a[0] - b[0]);
    const fields = [...data.fields, ...decisions.areas].map(({ centre }) => centre).filter(Boolean);
    const totals = new Int32Array(replicates);
    let [held, mostAccepted] = [new Set(), 0];
    for (const centre of [...fields, ...nodes]) {
      const members = new Set(membersAt(centre));
      let accepted = 0;
      for (const point of held) if (!members.has(point)) addWeights(totals, point, -1);
      for (const point of members) {
        if (!held.has(point)) addWeights(totals, point, 1);
        if (point.verdict === "accepted" && point.counts) accepted += 1;
      }
      for (let n = 0; n < replicates; n++) if (totals[n] > peaks[n]) peaks[n] = totals[n];
      [held, mostAccepted] = [members, Math.max(mostAccepted, accepted)];
    }

    const hasArea = (test) => decisions.areas.some(({ verdict }) => test(verdict));
    const lacksRegion = data.hasFields && !data.hasPeak && !hasArea((verdict) => verdict === "included");
    const isEmpty = lacksRegion || points.every(({ marked }) => marked === "excluded");
    const maySettleLow = hasArea((verdict) => verdict !== "included") && data.hasPeak && !data.isWarned && !data.isPartial;
    const answer = (!decisions.standing.length && data.ownTotals) || peaks;
    return {
      points, membersAt, mostAccepted,
      totals: isEmpty ? null : answer,
      fieldTotals: (centre) => totalsOf(membersAt(centre)),
      fullestFree: (isFree) => lattice(points, 1, isFree)[0],
      settled(threshold) {
        if (isEmpty) return null;
        if (mostAccepted >= threshold) return "high";
        return maySettleLow && chanceOf(answer, threshold) < rules.settledChance ? "low" : null;
      },
    };
  };
}

const chanceOf = (totals, threshold) => (totals.filter((total) => total >= threshold).length + 0.5) / (totals.length + 1);

function estimateOf(totals) {
  const sorted = Int32Array.from(totals).sort();
  const quantile = (percent) => sorted[Math.ceil((percent * sorted.length) / 100) - 1];
  return { count: quantile(50), interval: `${quantile(5)} to ${quantile(95)}` };
}
