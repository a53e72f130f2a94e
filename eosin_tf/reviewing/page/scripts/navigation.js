// Which field the page shows, and which comes next.

import { $, data } from "./data.js";
import { boxOfField, element } from "./drawing.js";
import { answer, canShow, current, decisions, describe, fieldAt, fields } from "./fields.js";
import { hasUndecided, isConfirmed, isExcluded, isOpen, setCurrent } from "./fields.js";
import { distance } from "./geometry.js";
import { isSettled } from "./headline.js";
import { sayTrouble, tell } from "./messages.js";
import { turnToUndecided } from "./paging.js";
import { actions } from "./saving.js";
import { ask } from "./server.js";
import { decoded, setPane, viewer } from "./slide.js";
import { inTurn, onRedraw, recount } from "./turns.js";

const NEAR_ENOUGH = 0.25 * data.radius; // An open field this near to the peak is read first.
let [passed, passedAt] = [new Set(), actions]; // The fields left unread since the last action.

export async function open(field) {
  if (!(await recount())) return;
  if (field.pane) await decoded(field.pane);
  setCurrent(field);
  viewer.show(boxOfField(data, field));
  sayTrouble("slide", "");
  if (!field.pane && data.app?.has_slide) {
    turnToUndecided();
    const [x, y] = field.centre;
    await ask("pane", { query: { x, y } }).then(
      (pane) => decoded(pane).then(() => setPane(field, pane)),
      ({ message }) => sayTrouble("slide", `This field cannot be shown. ${message}`),
    );
  }
  turnToUndecided();
}

const countIn = (field) => field.estimate?.count ?? 0;
const highest = (among) => among.filter(canShow).sort((a, b) => countIn(b) - countIn(a))[0];

// The likeliest peak, if it is still to be read and can be shown.
function unreadPeak() {
  const centre = answer.unread_peak;
  if (!centre || !data.hasFields) return undefined;
  const isNear = (field) => isOpen(field) && distance(field.centre, centre) < NEAR_ENOUGH;
  return highest(fields.filter(isNear)) ?? (data.app?.has_slide ? fieldAt(centre, 1) : undefined);
}

// The fields are numbered by their outlined cells, and the question is about the highest count.
export function openPeak() {
  const hasDrawing = decisions.areas.some(({ centre }) => !centre);
  const mayHaveMoved = hasDrawing || (decisions.standing.length && !isSettled());
  const peak = mayHaveMoved ? unreadPeak() : undefined;
  return open(peak ?? highest(fields.filter((field) => !isExcluded(field))) ?? fields[0]);
}

// The highest that has something to decide: anywhere on the slide if that is at hand.
async function nextField() {
  const peak = isSettled() ? undefined : unreadPeak();
  if (peak && !passed.has(peak)) return peak;
  const known = highest(fields.filter((field) => !passed.has(field) && hasUndecided(field)));
  if (!data.app?.has_slide || !data.hasFields) return known;
  // Until the case is settled, the doubt may lie in a field that overlaps one that is read.
  const taken = fields.filter((field) => (isOpen(field) ? passed.has(field) : isSettled()));
  const content = { actions, centres: taken.map(({ centre }) => centre) };
  const further = await ask("further", { content }).catch(() => null);
  if (!further || (known && countIn(known) >= 0.9 * countIn(further))) return known;
  return fieldAt(further.centre, 1);
}

export async function openNext() {
  if (passedAt !== actions) [passed, passedAt] = [new Set(), actions];
  passed.add(current);
  let next = await nextField();
  if (!next && passed.size > 1) {
    passed = new Set([current]);
    next = await nextField();
  }
  tell(next ? "" : "No other field here has anything to decide.");
  if (next) await open(next);
}

function drawTabs() {
  $("tabs").replaceChildren();
  fields.forEach((field, number) => {
    let mark = isConfirmed(field) ? " ✓" : "";
    if (isExcluded(field)) mark = " ✗";
    const name = data.hasFields ? `${number ? "" : "Field "}${number + 1}` : "Image";
    element($("tabs"), "button", {
      textContent: name + mark,
      title: describe(field),
      ariaPressed: field === current,
      onclick: () => inTurn(() => open(field)),
    });
  });
}

export function startNavigation() {
  $("next").hidden = !data.hasFields;
  $("next").onclick = () => inTurn(openNext);
  $("fit").onclick = () => viewer.show(boxOfField(data, current));
  onRedraw(drawTabs);
}
