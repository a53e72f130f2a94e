// The answer in plain words.

export function percent(chance) {
  if (chance < 0.01) return "under 1%";
  return chance > 0.99 ? "over 99%" : `${Math.round(100 * chance)}%`;
}

export const range = ({ interval }) => interval.join(" to ");

/**
 * Whether the case is settled and, if not, what would settle it.
 * @param {Answer} answer
 */
export function statusOf(answer, threshold, data, { isConfirmed, hasAreas, canGoOn }) {
  if (!data.hasFields)
    return isConfirmed
      ? "Every cell is decided."
      : "The image is smaller than a field, so there is no threshold to settle.";
  if (!answer.peak)
    return data.hasPeak
      ? "All tissue is excluded, so there is no count."
      : "If there is epithelium, draw it to get a count.";
  const { chance, settled } = answer.thresholds[threshold];
  const accepted = answer.most_accepted;
  if (settled === "high")
    return `Settled: ${threshold} or more. ${accepted} are accepted in one field.`;
  if (settled === "low") return `Settled: under ${threshold}.`;
  const sofar = `Not settled: ${accepted} of ${threshold} accepted in one field.`;
  const limit = percent(data.rules.settledChance);
  if (chance > 0.5) return sofar;
  if (data.isWarned) return `${sofar} With a caution, a low count cannot be settled.`;
  if (!hasAreas) return `${sofar} To settle a low count, accept the highest field.`;
  if (canGoOn && !data.isPartial)
    return `${sofar} To settle a low count, accept fields until the probability is under ${limit}.`;
  const advice = "go on in eosin review, with the slide";
  return `${sofar} The rest of the doubt lies outside the fields stored here: ${advice}.`;
}
