// The page's fields and points, as the last answer has them.

import { data } from "./data.js";
import { decisionsOf } from "./decisions.js";
import { isCell, isDecided, isYes } from "./drawing.js";
import { circlePolygons, distance, insidePolygons, rounded } from "./geometry.js";
import { makeOfflineCounter } from "./offline.js";
import { ask } from "./server.js";
import { range } from "./wording.js";

const SAME_FIELD = 0.02 * data.radius;

export const fields = [];
/** @type {Answer} */
export let answer;
export let current, decisions, points;
let counted;

/** @type {(question: Question) => Answer | Promise<Answer>} */
const count = data.app
  ? (question) => ask("count", { content: question })
  : await makeOfflineCounter(data);

/** @param {Action[]} actions */
export async function updateAnswer(actions) {
  if (actions === counted && answer.fields.length === fields.length) return;
  const made = decisionsOf(actions, data);
  addFieldsOf(made.areas);
  answer = await count({ actions, centres: fields.map(({ centre }) => centre) });
  [counted, decisions] = [actions, made];
  points = answer.counts.map((counts, row) => {
    const given = answer.verdicts[row];
    return {
      at: data.points[row] ?? given.at,
      row,
      cell: data.cells[row],
      given,
      verdict: given?.verdict,
      counts,
      isExcluded: answer.excluded[row],
      isConfirmed: answer.confirmed[row],
    };
  });
  answer.fields.forEach(({ rows, estimate }, n) => Object.assign(fields[n], { rows, estimate }));
}

export function setCurrent(field) {
  current = field;
}

export function fieldAt(centre, within = SAME_FIELD) {
  const known = fields.find((field) => distance(field.centre, centre) < within);
  return known ?? fields[fields.push({ centre: centre.map(rounded) }) - 1];
}

export function addFieldsOf(areas) {
  for (const { centre } of areas) if (centre && data.hasFields) fieldAt(centre);
}

export const areaOf = (field, verdict) => ({
  verdict,
  polygons: circlePolygons(field.centre, data.radius),
  centre: field.centre,
});
const pointsIn = (field) => field.rows?.map((row) => points[row]) ?? [];
export const cellsIn = (field) => pointsIn(field).filter(isCell);

// Without a peak in epithelium the fields are of any tissue, and all their cells are shown.
export const isListed = (point) => point.counts || (!data.hasPeak && !point.isExcluded);

export const hasVerdict = (field, wanted, areas) =>
  areas.some(
    ({ verdict, centre }) =>
      verdict === wanted && centre && distance(centre, field.centre) < SAME_FIELD,
  );

export const isConfirmed = (field) =>
  hasVerdict(field, "confirmed", decisions.areas) &&
  pointsIn(field).every((point) => point.isConfirmed || !point.counts);

export function isExcluded(field) {
  const members = pointsIn(field);
  const byArea = decisions.areas.findLast(
    ({ verdict, polygons }) => verdict !== "confirmed" && insidePolygons(field.centre, polygons),
  );
  return members.length
    ? members.every((point) => point.isExcluded)
    : byArea?.verdict === "excluded";
}

export const isOpen = (field) => !isConfirmed(field) && !isExcluded(field);
export const hasUndecided = (field) =>
  isOpen(field) && cellsIn(field).some((point) => isListed(point) && !isDecided(point));
export const canShow = (field) => Boolean(field.pane || data.app?.has_slide);
export const hasTissue = () => Object.keys(answer.thresholds).length > 0;
export const hasReadField = () => points.some((point) => point.isConfirmed && point.counts);

export function fragmentOf(field) {
  const members = cellsIn(field).map(({ at }) => at);
  const held = (polygons) =>
    [field.centre, ...members].filter((at) => insidePolygons(at, polygons)).length;
  return data.fragments.filter(held).sort((a, b) => held(b) - held(a))[0];
}

export const nameOf = (field) =>
  data.hasFields ? `Field ${fields.indexOf(field) + 1}` : "The image";

export function describe(field) {
  const name = nameOf(field);
  if (!field.rows) return name;
  if (isExcluded(field)) return `${name}: excluded`;
  const mark = isConfirmed(field) ? ", confirmed" : "";
  if (data.showsOwnCount) {
    const accepted = cellsIn(field).filter((point) => point.counts && point.verdict === "accepted");
    return `${name}: ${accepted.length} accepted${mark}`;
  }
  if (data.hasFields && !hasTissue())
    return `${name}: ${cellsIn(field).filter(isYes).length} outlined, in any tissue`;
  return `${name}: ${field.estimate.count} (${range(field.estimate)})${mark}`;
}
