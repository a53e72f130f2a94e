// Clicks and drawings become actions.

import { $, data } from "./data.js";
import { isCell, isYes } from "./drawing.js";
import { areaOf, cellsIn, current, fieldAt, fields, fragmentOf } from "./fields.js";
import { isListed, points } from "./fields.js";
import { distance, inBox } from "./geometry.js";
import { act } from "./history.js";
import { tell } from "./messages.js";
import { open, openNext, openPeak } from "./navigation.js";
import { gallery, hasLooked, isLastPage, turnToCell } from "./paging.js";
import { turnToUndecided, waitingOnPage } from "./paging.js";
import { whyClosed } from "./saving.js";
import { setTool, viewer } from "./slide.js";
import { inTurn } from "./turns.js";

const verdictOn = (point, verdict, as_shown) => ({
  at: point.given?.at ?? point.at,
  verdict,
  outline: point.cell?.outline ?? null,
  as_shown,
});

function judge(point, verdict) {
  if (point.cell && !whyClosed) gallery.mark({ ...point, verdict }); // Before its count is known.
  return act({ cells: [verdictOn(point, verdict, false)] });
}

// `point` is as the reader saw it, whatever another tab has decided since.
function flip(point) {
  if (!point.cell) return judge(point, "removed");
  return judge(point, isYes(point) ? "rejected" : "accepted");
}

async function accept() {
  if (!hasLooked()) return;
  const asShown = (point) => verdictOn(point, isYes(point) ? "accepted" : "rejected", true);
  const cells = waitingOnPage().map(asShown);
  if (!isLastPage()) return (!cells.length || (await act({ cells }))) && turnToUndecided();
  const hidden = cellsIn(current).filter((point) => !isListed(point) && !point.given);
  const unseen = hidden.map((point) => verdictOn(point, "unseen", true));
  return act({ cells: [...cells, ...unseen], areas: [areaOf(current, "confirmed")] });
}

function markAll() {
  const cells = waitingOnPage().map((point) => verdictOn(point, "accepted", true));
  return cells.length && hasLooked() && act({ cells });
}

async function exclude(area) {
  if (area.polygons && hasLooked() && (await act({ areas: [area] }))) await openNext();
}

async function addCell(at) {
  const isHere = (point) => distance(point.at, at) <= data.rules.sameCellUm / data.mpp;
  const known = points.filter(isCell).find(isHere);
  if (!(await judge(known ?? { at }, "accepted"))) return;
  turnToCell(isHere);
  viewer.pointAt(at);
  const added = points.filter(isCell).find(isHere);
  if (!added?.counts) tell("That cell lies outside the tissue that counts.");
  else if (!cellsIn(current).includes(added)) tell("Added, outside this field.");
  else tell(known ? "That was a candidate, and is now accepted." : "Added.");
}

async function clickOnSlide(at) {
  if (!inBox(at, [0, 0, ...data.size])) return;
  const tool = setTool(undefined);
  if (tool === "place") await open(fieldAt(at));
  if (tool === "add") await addCell(at);
  if (tool) return;
  const clicked = fields.find((field) => field.pane && distance(field.centre, at) <= data.radius);
  if (clicked && distance(current.centre, at) > data.radius) await open(clicked);
}

async function drawnOnSlide(polygons) {
  const verdict = setTool(undefined);
  if (verdict && (await act({ areas: [{ verdict, polygons, centre: null }] }))) await openPeak();
}

export function startDeciding() {
  const buttons = {
    accept,
    "mark-all": markAll,
    exclude: () => exclude(areaOf(current, "excluded")),
    "exclude-fragment": () =>
      exclude({ verdict: "excluded", polygons: fragmentOf(current), centre: null }),
    include: () => act({ areas: [areaOf(current, "included")] }),
  };
  for (const [id, click] of Object.entries(buttons)) $(id).onclick = () => inTurn(click);
  viewer.onClick = (at) => inTurn(() => clickOnSlide(at));
  viewer.onLasso = (polygons) => inTurn(() => drawnOnSlide(polygons));
  gallery.onFlip = (point) => inTurn(() => flip(point));
  gallery.onSkip = (point) => inTurn(() => judge(point, "skipped"));
}
