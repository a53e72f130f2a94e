// The log of actions, as result/decisions.py defines it.

import { centroidOf, makeIndex } from "./geometry.js";

const FORMAT_1 = "format-1-";
const compare = (a, b) => Number(a > b) - Number(a < b);
const inOrder = (actions) =>
  actions.toSorted((a, b) => compare(a.time, b.time) || compare(a.id, b.id));
export const newId = () =>
  "10000000-1000-4000-8000-100000000000".replace(/[01]/g, () =>
    (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16),
  );

export function mergeActions(...logs) {
  const actions = inOrder([...new Map(logs.flat().map((action) => [action.id, action])).values()]);
  const outdated = actions.filter(({ id }) => id.startsWith(FORMAT_1)).slice(0, -1);
  return actions.filter((action) => !outdated.includes(action));
}

// What the actions come to: those that stand, the last verdict at each place, and the areas.
/** @param {Action[]} actions */
export function decisionsOf(actions, data) {
  const undone = new Set(actions.map(({ undoes }) => undoes));
  const standing = inOrder(actions).filter(({ id, undoes }) => !undone.has(id) && !undoes);
  const given = standing.flatMap(({ cells }, order) => cells.map((cell) => ({ cell, order })));
  const near = makeIndex(
    given.map(({ cell }) => cell.at),
    data.rules.samePlaceUm / data.blankReview.mpp,
  );
  const last = given.filter(({ cell, order }) =>
    near(cell.at).every((other) => given[other].order <= order),
  );
  return {
    standing,
    cells: last.map(({ cell }) => cell).filter(({ verdict }) => verdict !== "removed"),
    areas: standing.flatMap(({ areas }) => areas),
  };
}

export function asGeoJson(actions, data) {
  const { cells, areas } = decisionsOf(actions, data);
  const feature = (verdict, type, coordinates) => {
    const name = data.rules.classes[verdict];
    const classification = { name, color: data.rules.colours[name] };
    return {
      type: "Feature",
      id: newId(),
      geometry: { type, coordinates },
      properties: { objectType: "annotation", classification },
    };
  };
  const features = [
    ...cells.map(({ verdict, at, outline }) =>
      outline ? feature(verdict, "Polygon", [outline]) : feature(verdict, "Point", at),
    ),
    ...areas.map(({ verdict, polygons }) => feature(verdict, "MultiPolygon", polygons)),
  ];
  return { type: "FeatureCollection", features, eosin_tf: { ...data.blankReview, actions } };
}

// Throws an Error that says why, where the file is not a review of this image.
export async function actionsInFile(file, data) {
  const content = await file
    .text()
    .then(JSON.parse)
    .catch(() => null);
  const header = content?.eosin_tf;
  if (!header) throw new Error(`${file.name} holds no review decisions.`);
  if (header.format_version > data.blankReview.format_version)
    throw new Error(`${file.name} comes from a later release.`);
  if (header.input_hash && header.input_hash !== data.blankReview.input_hash)
    throw new Error(`${file.name} was made on another scan.`);
  return header.format_version === 1 ? [fromFormat1(content, file, data)] : header.actions;
}

// Such a file holds only the last state, as features.
function fromFormat1({ features, eosin_tf: header }, file, data) {
  const verdictOf = new Map(
    Object.entries(data.rules.classes).map(([verdict, name]) => [name, verdict]),
  );
  const [cells, areas] = [[], []];
  for (const {
    geometry: { type, coordinates },
    properties,
  } of features) {
    const verdict = verdictOf.get(properties.classification?.name);
    if (!verdict) continue;
    const isArea = ["confirmed", "excluded", "included"].includes(verdict);
    for (const part of type.startsWith("Multi") ? coordinates : [coordinates]) {
      const isPoint = type.endsWith("Point");
      const at = isPoint ? part : centroidOf(part);
      if (!isArea) cells.push({ at, verdict, outline: isPoint ? null : part[0] });
      else if (!isPoint)
        areas.push({ verdict, polygons: [part], centre: verdict === "confirmed" ? at : null });
    }
  }
  const time = new Date(file.lastModified).toISOString();
  return {
    id: `${FORMAT_1}${header.result_id}-${file.lastModified}`,
    time,
    reader: "",
    cells,
    areas,
    undoes: null,
  };
}
