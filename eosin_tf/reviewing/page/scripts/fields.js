// The page's fields and points, as the last answer has them.

import { decisionsOf } from "./decisions.js";
import { isCell, isYes } from "./drawing.js";
import { circlePolygons, distance, insidePolygons, rounded } from "./geometry.js";
import { makeOfflineCounter } from "./offline.js";
import { post } from "./server.js";
import { range } from "./wording.js";

const SAME_FIELD = 0.02; // Of the radius.

export const data = JSON.parse(document.getElementById("data").textContent);
export const fields = [];
/** @type {Answer} */
export let answer;
export let decisions, points;
let counted;

/** @type {(question: Question) => Answer | Promise<Answer>} */
const count = data.app
  ? (question) => post("count", question, data)
  : await makeOfflineCounter(data);

/** @param {Action[]} actions */
export async function updateAnswer(actions) {
  const isSameLog =
    actions.length === counted?.length && actions.every(({ id }, n) => id === counted[n].id);
  if (isSameLog && answer.fields.length === fields.length) return;
  const made = decisionsOf(actions, data);
  for (const { centre } of made.areas) if (centre && data.hasFields) fieldAt(centre);
  answer = await count({ actions, centres: fields.map(({ centre }) => centre) });
  [counted, decisions] = [actions, made];
  points = answer.counts.map((counts, row) => {
    const given = answer.verdicts[row];
    const at = data.points[row] ?? given.at;
    const isExcluded = answer.excluded[row];
    return { at, row, cell: data.cells[row], given, verdict: given?.verdict, counts, isExcluded };
  });
  answer.fields.forEach((estimate, number) => (fields[number].estimate = estimate));
}

export function fieldAt(centre) {
  const known = fields.find((field) => distance(field.centre, centre) < SAME_FIELD * data.radius);
  return known ?? fields[fields.push({ centre: centre.map(rounded) }) - 1];
}

export const areaOf = (field, verdict) => ({
  verdict,
  polygons: circlePolygons(field.centre, data.radius),
  centre: field.centre,
});
const pointsIn = (field) => field.estimate?.rows.map((row) => points[row]) ?? [];
export const cellsIn = (field) => pointsIn(field).filter(isCell);
export const isConfirmed = (field) =>
  decisions.areas.some(
    ({ verdict, centre }) =>
      verdict === "confirmed" &&
      centre &&
      distance(centre, field.centre) < SAME_FIELD * data.radius,
  );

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
const countIn = (field) => field.estimate?.count ?? 0;

export const highestStored = (among) =>
  among.filter((field) => field.pane && isOpen(field)).sort((a, b) => countIn(b) - countIn(a))[0];

// The highest field that is left: anywhere on the slide if that can be shown, else a stored one.
export async function nextField(current, actions) {
  const stored = highestStored(fields.filter((field) => field !== current));
  if (!data.app?.hasSlide || !data.hasFields) return stored;
  const taken = fields.filter((field) => field === current || !isOpen(field));
  const question = { actions, centres: taken.map(({ centre }) => centre) };
  const further = await post("further", question, data).catch(() => null);
  if (!further || (stored && countIn(stored) >= 0.9 * further.count)) return stored;
  return fieldAt(further.centre);
}

export function fragmentOf(field) {
  const members = cellsIn(field).map(({ at }) => at);
  const held = (polygons) =>
    [field.centre, ...members].filter((at) => insidePolygons(at, polygons)).length;
  return data.fragments.filter(held).sort((a, b) => held(b) - held(a))[0];
}

export function describe(field) {
  const name = data.hasFields ? `Field ${fields.indexOf(field) + 1}` : "The image";
  if (!field.estimate) return name;
  if (isExcluded(field)) return `${name}: excluded`;
  if (data.hasFields && !answer.peak)
    return `${name}: ${cellsIn(field).filter(isYes).length} outlined, in any tissue`;
  const mark = isConfirmed(field) ? ", confirmed" : "";
  return `${name}: ${field.estimate.count} (${range(field.estimate)})${mark}`;
}
