// The blind readings side by side, and the recording of the final one.

import { $, data } from "./data.js";
import { boxOfField, drawFields, drawImage, drawRegions, element, svgElement } from "./drawing.js";
import { addFieldsOf, current, decisions, fields, hasReadField, hasTissue } from "./fields.js";
import { hasVerdict, nameOf } from "./fields.js";
import { distance } from "./geometry.js";
import { act } from "./history.js";
import { open } from "./navigation.js";
import { isDisputed, readings } from "./readings.js";
import { inTurn, onRedraw } from "./turns.js";

const RING_UM = 8;

const acceptedIn = (field, { accepted }) =>
  accepted.filter(({ at }) => distance(at, field.centre) <= data.radius + data.rules.roundingSlack);

// Of one reading, or of all. Among equals, a field that was confirmed comes first.
export function fullestField(among = readings) {
  const score = (field, one) =>
    acceptedIn(field, one).length + 0.5 * Number(hasVerdict(field, "confirmed", one.areas));
  const best = (field) => Math.max(...among.map((one) => score(field, one)));
  return fields.toSorted((a, b) => best(b) - best(a))[0];
}

// It replaces what the final reading has so far.
async function take({ cells, areas }) {
  for (const { id } of decisions.standing) await act({ undoes: id });
  await act({ cells, areas });
}

function addFigure(reading) {
  const figure = element($("readings"), "figure");
  const bar = element(figure, "figcaption", { className: "bar" });
  element(bar, "h2", { textContent: `${reading.reader}: ${reading.peak ?? "no count"}` });
  const buttons = element(bar, "span");
  element(buttons, "button", {
    textContent: "Show its peak",
    onclick: () => inTurn(() => open(fullestField([reading]))),
  });
  element(buttons, "button", {
    textContent: "Take this reading",
    className: "take deciding",
    onclick: () => inTurn(() => take(reading)),
  });
  const caption = element(figure, "p", { className: "soft" });
  const svg = svgElement(figure, "svg");
  onRedraw(() => drawReading(reading, svg, caption));
}

function drawReading(reading, svg, caption) {
  svg.replaceChildren();
  svg.setAttribute("viewBox", boxOfField(data, current).join(" "));
  if (current.pane) drawImage(svg, current.pane.image, current.pane.box);
  drawRegions(svg, data, reading.areas);
  drawFields(svg, data, [current], null, 0);
  const ring = ({ at: [cx, cy] }, kind) =>
    svgElement(svg, "circle", { cx, cy, r: RING_UM / data.mpp, class: `cell ${kind}` });
  const own = acceptedIn(current, reading);
  for (const cell of own) ring(cell, isDisputed(cell.at) ? "yes disputed" : "yes");
  for (const cell of readings.flatMap((other) => acceptedIn(current, other)))
    if (!reading.accepts(cell.at)) ring(cell, "no disputed");
  const verdict = ["excluded", "confirmed"].find((one) => hasVerdict(current, one, reading.areas));
  const here = `${nameOf(current)}: ${own.length} accepted, ${verdict ?? "not confirmed"}`;
  caption.textContent = `${here}. The slide: ${reading.status}.`;
}

function drawConclusion() {
  const isRecorded = decisions.standing.at(-1)?.concludes === data.blindActions;
  const hasCount = decisions.standing.length > 0 && (hasReadField() || !hasTissue());
  $("conclude").disabled = isRecorded || !hasCount;
  let words = "Take a reading, correct it below if need be, and record it. Or read it anew below.";
  if (hasCount) words = "The final reading is not recorded yet.";
  $("concluded").textContent = isRecorded ? "Recorded as final." : words;
}

export function startAdjudication() {
  for (const reading of readings) {
    addFieldsOf(reading.areas);
    addFigure(reading);
  }
  $("conclude").onclick = () => inTurn(() => act({ concludes: data.blindActions }));
  onRedraw(drawConclusion);
}
