// Review files, as labels/reviews.py reads and writes them.

import { decisionsOf, newId } from "./decisions.js";
import { centroidOf } from "./geometry.js";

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

// Those of the open reading. Throws an Error that says why, where it is no review of this image.
export async function actionsInFile(file, data) {
  const refusal = (cause) => new Error(`${file.name} ${cause}.`);
  const content = await file
    .text()
    .then(JSON.parse)
    .catch(() => Promise.reject(refusal("is cut short or damaged")));
  const header = content?.eosin_tf;
  if (!header) throw refusal("holds no decisions, as when another program has saved it");
  if (header.format_version > data.blankReview.format_version)
    throw refusal("comes from a later release");
  if (header.input_hash && !data.hashes.includes(header.input_hash))
    throw refusal("was made on another scan");
  try {
    const isFirst = header.format_version === 1;
    const actions = (isFirst ? [await fromFormat1(content, file, data)] : header.actions)
      .filter(({ reading = "open" }) => reading === "open")
      .map((action) => ({ reader: "", cells: [], areas: [], reading: "open", ...action }));
    decisionsOf(actions, data);
    return actions;
  } catch {
    throw refusal("holds damaged decisions");
  }
}

// Such a file holds only the last state, as features.
async function fromFormat1({ features }, file, data) {
  const verdictOf = new Map(
    Object.entries(data.rules.classes).map(([verdict, name]) => [name, verdict]),
  );
  const [cells, areas] = [[], []];
  for (const { geometry, properties } of features) {
    const { type, coordinates } = geometry;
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
  const id = `format-1-${(await jsonHash(features)).slice(0, 16)}`;
  return { id, time: new Date(file.lastModified).toISOString(), cells, areas, undoes: null };
}

// As json_hash in storage.py, so that a file is the same action here and there.
async function jsonHash(content) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(dumped(content)));
  return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function dumped(value) {
  if (Array.isArray(value)) return `[${value.map(dumped).join(", ")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${dumped(key)}: ${dumped(value[key])}`).join(", ")}}`;
}
