// The log of actions, as labels/decisions.py defines it.

const FORMAT_1 = "format-1-";
const compare = (a, b) => Number(a > b) - Number(a < b);
const inOrder = (actions) => actions.toSorted((a, b) => compare(a.time, b.time) || compare(a.id, b.id));
const newId = () => "10000000-1000-4000-8000-100000000000".replace(/[01]/g, () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16));

function mergeActions(...logs) {
  const actions = inOrder([...new Map(logs.flat().map((action) => [action.id, action])).values()]);
  const outdated = actions.filter(({ id }) => id.startsWith(FORMAT_1)).slice(0, -1);
  return actions.filter((action) => !outdated.includes(action));
}

// What the actions come to: those that stand, the last verdict at each place, and the areas.
function decisionsOf(actions, data) {
  const undone = new Set(actions.map(({ undoes }) => undoes));
  const standing = inOrder(actions).filter(({ id, undoes }) => !undone.has(id) && !undoes);
  const given = standing.flatMap(({ cells }, order) => cells.map((cell) => ({ ...cell, order })));
  const near = makeIndex(given.map(({ at }) => at), data.rules.samePlaceUm / data.blankReview.mpp);
  const last = given.filter(({ at, order }) => near(at).every((other) => given[other].order <= order));
  return {
    standing,
    cells: last.filter(({ verdict }) => verdict !== "removed"),
    areas: standing.flatMap(({ areas }) => areas),
  };
}

function asGeoJson(actions, data) {
  const { cells, areas } = decisionsOf(actions, data);
  const feature = (verdict, type, coordinates) => {
    const name = data.rules.classes[verdict];
    const classification = { name, color: data.rules.colours[name] };
    return { type: "Feature", id: newId(), geometry: { type, coordinates }, properties: { objectType: "annotation", classification } };
  };
  const features = [
    ...cells.map(({ verdict, at, outline }) => (outline ? feature(verdict, "Polygon", [outline]) : feature(verdict, "Point", at))),
    ...areas.map(({ verdict, polygons }) => feature(verdict, "MultiPolygon", polygons)),
  ];
  return { type: "FeatureCollection", features, eosin_tf: { ...data.blankReview, actions } };
}

// Throws an Error that says why, where the file is not a review of this image.
async function actionsInFile(file, data) {
  const content = await file.text().then(JSON.parse).catch(() => null);
  const header = content?.eosin_tf;
  if (!header) throw new Error(`${file.name} holds no review decisions.`);
  if (header.format_version > data.blankReview.format_version) throw new Error(`${file.name} comes from a later release.`);
  if (header.input_hash && header.input_hash !== data.blankReview.input_hash) throw new Error(`${file.name} was made on another scan.`);
  return header.format_version === 1 ? [fromFormat1(content, file)] : header.actions;
}

function fromFormat1({ features, eosin_tf: header }, file) {
  const cellVerdicts = { Eosinophil: "accepted", "Not eosinophil": "rejected", Undecided: "unseen" };
  const areaVerdicts = { Reviewed: "confirmed", Excluded: "excluded" };
  const [cells, areas] = [[], []];
  for (const { geometry: { type, coordinates }, properties } of features) {
    const name = properties.classification.name;
    if (type === "Point") cells.push({ at: coordinates, verdict: cellVerdicts[name], outline: null });
    else if (name in cellVerdicts) cells.push({ at: middleOf(coordinates[0]), verdict: cellVerdicts[name], outline: coordinates[0] });
    else areas.push({ verdict: areaVerdicts[name], polygons: type === "Polygon" ? [coordinates] : coordinates, centre: null });
  }
  const time = new Date(file.lastModified).toISOString();
  return { id: `${FORMAT_1}${header.result_id}-${file.lastModified}`, time, reader: "", cells, areas, undoes: null };
}
