// The current field's cells, a page of the gallery at a time, and the buttons below them.

import { $, data } from "./data.js";
import { isDecided, isYes } from "./drawing.js";
import { cellsIn, current, describe, isConfirmed, isExcluded, isListed, points } from "./fields.js";
import { makeGallery } from "./gallery.js";
import { isDisputed, opinionsOn } from "./readings.js";
import { viewer } from "./slide.js";
import { inputAt, onRedraw, redraw } from "./turns.js";

const LOOKING_MS = 450; // Crops must have been on screen this long before they can be accepted.

export const gallery = makeGallery($("gallery"), data, { onPoint: viewer.pointAt, opinionsOn });
let [page, pageShownAt, shown] = [0, 0, []];

// Added cells first, then those that readers dispute, then the likeliest.
function listed() {
  const keyed = (current.pane ? cellsIn(current) : [])
    .filter(isListed)
    .map((point) => ({ point, group: point.cell ? 2 - Number(isDisputed(point.at)) : 0 }));
  keyed.sort((a, b) => a.group - b.group || (a.point.cell?.rank ?? 0) - (b.point.cell?.rank ?? 0));
  return keyed.map(({ point }) => point);
}

export const waitingOnPage = () =>
  shown
    .filter(({ cell }) => cell)
    .map(({ row }) => points[row])
    .filter((point) => !isDecided(point));

export function isLastPage() {
  const waiting = waitingOnPage();
  return listed().every((point) => isDecided(point) || waiting.includes(point));
}

// Whether the reader can have seen the crops. If they are out of sight, it brings them back.
export function hasLooked() {
  const { top, bottom } = $("gallery").getBoundingClientRect();
  const lastCrop = $("gallery").lastElementChild?.getBoundingClientRect().bottom ?? top;
  if (lastCrop <= innerHeight + 1 && bottom > 0) return inputAt - pageShownAt >= LOOKING_MS;
  $("gallery").scrollIntoView({ block: "end" });
  return false;
}

function turnTo(number) {
  [page, pageShownAt] = [number, performance.now()];
  redraw();
}

// Stays where no listed cell is wanted.
export function turnToCell(isWanted, otherwise = page) {
  const number = listed().findIndex(isWanted);
  turnTo(number < 0 ? otherwise : Math.floor(number / gallery.pageSize));
}

export const turnToUndecided = () => turnToCell((point) => !isDecided(point), 0);

function drawGallery() {
  const [all, size] = [listed(), gallery.pageSize];
  const pages = Math.max(Math.ceil(all.length / size), 1);
  page = Math.min(page, pages - 1);
  const before = new Set(shown.map(({ row }) => row));
  shown = all.slice(page * size, (page + 1) * size);
  if (shown.some(({ row, cell }) => cell && !before.has(row))) pageShownAt = performance.now();
  gallery.show(shown, current.pane);
  $("page").textContent = `${page + 1} of ${pages}`;
  [$("back").disabled, $("on").disabled] = [page === 0, page === pages - 1];
}

function drawButtons() {
  const [isWaiting, isLast] = [waitingOnPage().length > 0, isLastPage()];
  const canAct = current.pane && !isExcluded(current);
  const these = data.hidesModel ? "Reject the rest" : `Accept ${isLast ? "" : "these "}as shown`;
  $("accept").firstChild.textContent = isLast ? `${these}: none is missed ` : `${these} `;
  $("accept").disabled = !canAct || (!isWaiting && (isConfirmed(current) || !isLast));
  $("mark-all").disabled = !canAct || !isWaiting || !data.hidesModel;
  $("exclude").disabled = isExcluded(current);
  $("exclude-fragment").disabled = isExcluded(current) || !data.fragments.length;
}

function drawQuestion() {
  const lacking = current.pane ? "" : ". Its picture is not at hand";
  $("question").textContent = describe(current) + lacking;
  const isOutside = (point) => !point.counts && !point.isExcluded;
  const outside = cellsIn(current).filter(
    (one) => isOutside(one) && (data.hidesModel || isYes(one)),
  );
  const what = data.hidesModel ? "Some candidates" : `${outside.length} outlined cells`;
  $("outside").hidden = !outside.length;
  $("outside").firstChild.textContent =
    `${what} here lie outside the epithelium, and do not count.`;
}

export function startPaging() {
  $("back").onclick = () => turnTo(page - 1);
  $("on").onclick = () => turnTo(page + 1);
  for (const paint of [drawQuestion, drawGallery, drawButtons]) onRedraw(paint);
  new ResizeObserver(redraw).observe($("gallery"));
}
