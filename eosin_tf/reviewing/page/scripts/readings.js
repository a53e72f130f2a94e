// What the blind readers decided. Only the adjudicator's page has any.

import { data } from "./data.js";
import { decisionsOf } from "./decisions.js";
import { insidePolygons, makeIndex } from "./geometry.js";

export const readings = (data.readings ?? []).map((reading) => {
  const { cells, areas } = decisionsOf(reading.actions, data);
  const isExcluded = (at) =>
    areas.findLast(
      ({ verdict, polygons }) => verdict !== "confirmed" && insidePolygons(at, polygons),
    )?.verdict === "excluded";
  const accepted = cells.filter(({ verdict, at }) => verdict === "accepted" && !isExcluded(at));
  const near = makeIndex(
    accepted.map(({ at }) => at),
    data.rules.sameCellUm / data.mpp,
  );
  return { ...reading, cells, areas, accepted, accepts: (at) => near(at).length > 0 };
});

export const isDisputed = (at) => new Set(readings.map(({ accepts }) => accepts(at))).size > 1;

// Empty where they agree.
export const opinionsOn = (at) =>
  isDisputed(at) ? readings.map(({ reader, accepts }) => ({ reader, isYes: accepts(at) })) : [];
