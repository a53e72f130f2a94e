// Counts under a reviewer's decisions. The replicates come from Python; this overrides and sums.

const SUMMED_FIELDS = 200; // The lattice's fullest; the others cannot matter to a peak.

const within = ([x, y], [cx, cy], radius) => (x - cx) ** 2 + (y - cy) ** 2 <= radius ** 2;

async function makeTally(data) {
  const bytes = Uint8Array.from(atob(data.outcomes), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  // One byte a point and replicate: the low bit is the candidate, the rest are missed cells.
  const outcomes = new Uint8Array(await new Response(stream).arrayBuffer());
  const { points, replicates, radius } = data;

  const reach = radius + data.slack;
  const buckets = new Map();
  points.forEach(([x, y], point) => {
    const key = `${Math.floor(x / reach)} ${Math.floor(y / reach)}`;
    (buckets.get(key) ?? buckets.set(key, []).get(key)).push(point);
  });
  function circle(centre, size = radius) {
    const members = [];
    for (const i of [-1, 0, 1]) for (const j of [-1, 0, 1]) {
      const key = `${Math.floor(centre[0] / reach) + i} ${Math.floor(centre[1] / reach) + j}`;
      for (const point of buckets.get(key) ?? []) if (within(points[point], centre, size)) members.push(point);
    }
    return { centre, size, members: Int32Array.from(members) };
  }
  const shown = data.fields.map((field) => circle(field.centre));
  const lattice = data.lattice.map((centre) => circle(centre));
  const covering = data.lattice.map((centre) => circle(centre, reach));
  const ownPeaks = data.peakCentres.map((centre) => circle(centre));

  const weights = new Uint8Array(outcomes.length);
  const means = new Float64Array(points.length);
  const applied = new Array(points.length);

  return function tally(state) {
    const excluded = points.map((_, point) => state.excludedFragments.has(data.fragmentOf[point]));
    const checked = points.map(() => false);
    shown.forEach(({ members }, field) => members.forEach((point) => {
      excluded[point] ||= state.excludedFields.has(field);
      checked[point] ||= state.confirmed.has(field);
    }));
    const verdicts = points.map((_, point) => (excluded[point] ? "reject" : state.verdicts.get(point)));
    verdicts.forEach((verdict, point) => {
      if (applied[point] === `${verdict} ${checked[point]}`) return;
      applied[point] = `${verdict} ${checked[point]}`;
      let sum = 0;
      for (let at = point * replicates; at < (point + 1) * replicates; at++) {
        const cell = verdict === "accept" ? 1 : outcomes[at] & 1;
        sum += weights[at] = verdict === "reject" ? 0 : cell + (checked[point] ? 0 : outcomes[at] >> 1);
      }
      means[point] = sum / replicates;
    });

    const added = state.added.filter(({ field }) => !state.isExcluded(field));
    const total = ({ centre, size, members }, weight) =>
      members.reduce((sum, point) => sum + weight(point), added.filter(({ at }) => within(at, centre, size)).length);
    function totals(field) {
      const sums = new Int32Array(replicates).fill(total(field, () => 0));
      for (const point of field.members) {
        for (let n = 0, at = point * replicates; n < replicates; n++) sums[n] += weights[at + n];
      }
      return sums;
    }

    const peaks = new Int32Array(replicates);
    ownPeaks.forEach((field, n) => { peaks[n] = total(field, (point) => weights[point * replicates + n]); });
    const fullest = lattice.map((field) => [total(field, (point) => means[point]), field])
      .sort((a, b) => b[0] - a[0]).slice(0, SUMMED_FIELDS).map(([, field]) => field);
    for (const field of [...shown, ...fullest]) totals(field).forEach((sum, n) => { peaks[n] = Math.max(peaks[n], sum); });
    const answer = summarise(peaks);

    const sure = (point) => Number(verdicts[point] === "accept");
    const possible = (point) => Number(point < data.candidates && verdicts[point] !== "reject");
    const high = shown.some((field, n) => state.confirmed.has(n) && total(field, sure) >= data.diagnostic);
    const low = !data.warned && answer.chance < 0.05
      && shown.every((_, n) => state.confirmed.has(n) || state.isExcluded(n))
      && covering.every((field) => total(field, possible) < data.diagnostic);
    const empty = Object.keys(data.fragments).every((id) => state.excludedFragments.has(Number(id)))
      || (!data.hasPeak && state.isExcluded(0));
    return {
      ...answer, excluded, empty,
      settled: data.hasPeak && !empty && (high ? "high" : low && "low"),
      fields: shown.map((field) => summarise(totals(field))),
    };
  };
}

function summarise(totals) {
  const sorted = totals.slice().sort();
  const quantile = (percent) => sorted[Math.ceil((percent * sorted.length) / 100) - 1];
  const reaching = sorted.filter((total) => total >= data.diagnostic).length;
  return { count: quantile(50), interval: [quantile(5), quantile(95)], chance: (reaching + 0.5) / (sorted.length + 1) };
}
