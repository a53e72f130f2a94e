// The log of actions, as result/decisions.py defines it.

import { makeIndex, overlap } from "./geometry.js";

const compare = (a, b) => Number(a > b) - Number(a < b);
const inOrder = (actions) =>
  actions.toSorted((a, b) => compare(a.time, b.time) || compare(a.id, b.id));
export const newId = () =>
  "10000000-1000-4000-8000-100000000000".replace(/[01]/g, () =>
    (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16),
  );

// Of two copies of an action, the known one holds.
export function mergeActions(known, others) {
  const byId = new Map([...others, ...known].map((action) => [action.id, action]));
  return inOrder([...byId.values()]);
}

// What one reading's actions come to: those that stand, the verdict at each place, and the areas.
/** @param {Action[]} actions */
export function decisionsOf(actions, data) {
  const undone = new Set(actions.map(({ undoes }) => undoes));
  const standing = inOrder(actions).filter(({ id, undoes }) => !undone.has(id) && !undoes);
  return { standing, cells: cellsOf(standing, data), areas: areasOf(standing) };
}

function firmnessOf({ verdict, as_shown }) {
  if (verdict === "unseen") return 0;
  return as_shown ? 1 : 2;
}

// At each place, the last of the firmest verdicts.
function cellsOf(standing, data) {
  const given = standing.flatMap(({ cells }, order) =>
    cells.map((cell) => ({ cell, order, firmness: firmnessOf(cell) })),
  );
  const index = makeIndex(
    given.map(({ cell }) => cell.at),
    data.rules.samePlaceUm / data.mpp,
  );
  const near = ({ cell }) => index(cell.at).map((number) => given[number]);
  const isReplaced = (one) =>
    near(one).some((other) => other.order > one.order && other.firmness >= one.firmness);
  const holding = new Set(
    given.filter((one) => one.cell.verdict !== "removed" && !isReplaced(one)),
  );
  const isOutranked = (one) =>
    near(one).some((other) => holding.has(other) && other.firmness > one.firmness);
  return [...holding].filter((one) => !isOutranked(one)).map(({ cell }) => cell);
}

// A field is no longer confirmed once epithelium is drawn into it.
function areasOf(standing) {
  const areas = standing.flatMap((action) => action.areas);
  const isDrawnInto = (field, number) =>
    areas
      .slice(number)
      .some(({ verdict, polygons }) => verdict === "included" && overlap(polygons, field.polygons));
  return areas.filter((area, number) => area.verdict !== "confirmed" || !isDrawnInto(area, number));
}
