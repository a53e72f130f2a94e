// The answer and the actions in plain words.

export function percent(chance) {
  if (chance < 0.01) return "under 1%";
  return chance > 0.99 ? "over 99%" : `${Math.round(100 * chance)}%`;
}

export const range = ({ interval }) => interval.join(" to ");

/**
 * Whether the case is settled and, if not, what would settle it.
 * @param {Answer} answer
 */
export function statusOf(answer, threshold, data, { isConfirmed, hasReadField, canGoOn }) {
  if (!data.hasFields)
    return isConfirmed
      ? "Every cell is decided."
      : "The image is smaller than a field, so there is no threshold to settle.";
  if (!answer.thresholds[threshold.least])
    return data.hasPeak
      ? "All tissue is excluded, so there is no count."
      : "If there is epithelium, draw it to get a count.";
  const { chance, settled } = answer.thresholds[threshold.least];
  const accepted = answer.accepted_in_each;
  const where = threshold.fields > 1 ? `in each of ${threshold.fields} fields` : "in one field";
  if (settled === "high") return `Settled: ${threshold.high}. ${accepted} are accepted ${where}.`;
  if (settled === "low") return `Settled: ${threshold.low}.`;
  if (data.hidesModel && !hasReadField) return "Not settled: read a field to its end.";
  const sofar = `Not settled: ${accepted} of ${threshold.least} accepted ${where}.`;
  if (chance > 0.5) return sofar;
  if (data.warnings.length) return `${sofar} With a caution, a low count cannot be settled.`;
  if (!data.hasPeak) return `${sofar} In drawn epithelium alone, a low count cannot be settled.`;
  const advice = "go on in eosin review, with the slide";
  if (!canGoOn || !data.canBeLow)
    return `${sofar} The rest of the doubt lies outside the fields stored here: ${advice}.`;
  const deciding = `the highest field${threshold.fields > 1 ? " that falls short" : ""}`;
  if (answer.unread_peak) return `${sofar} To settle a low count, read ${deciding}.`;
  return `${sofar} To settle a low count, read the next fields.`;
}

export function otherStatus(answer, threshold) {
  const { settled } = answer.thresholds[threshold.least];
  const side = threshold[settled ?? (threshold.isRemission ? "low" : "high")];
  return `${side[0].toUpperCase()}${side.slice(1)}: ${settled ? "settled" : "open"}.`;
}

// As result/audit.py words it.
export function describeAction({ cells, areas, concludes }, data) {
  const numbers = new Map();
  for (const { verdict } of cells)
    if (verdict !== "unseen") numbers.set(verdict, (numbers.get(verdict) ?? 0) + 1);
  const parts = [...numbers].map(([verdict, n]) => `${verdict} ${n} cell${n > 1 ? "s" : ""}`);
  for (const { verdict, centre } of areas)
    parts.push(data.rules.words[centre ? "field" : "area"][verdict]);
  if (Number.isInteger(concludes)) parts.push("recorded the final reading");
  return parts.join(", ");
}
