// The slide's side of the page: its viewer, tools, layers and the places of its warnings.

import { $, data } from "./data.js";
import { current, decisions, fields, points } from "./fields.js";
import { makePrintout } from "./printing.js";
import { onRedraw } from "./turns.js";
import { makeViewer } from "./viewer.js";

export const viewer = makeViewer($("viewer"), $("scale"), data);
export const printout = makePrintout($("sheets"), $("history").tBodies[0], data);

// The full picture lies beside the page, unless the page was mailed without it.
function ifAtHand(file) {
  return new Promise((resolve) => {
    const image = new Image();
    image.onload = () => resolve(file);
    image.onerror = () => resolve(null);
    image.src = file;
  });
}

export async function setPane(field, pane) {
  // A short address for the picture, since every crop names it.
  const finer = pane.finer && (await ifAtHand(pane.finer));
  const image = finer || URL.createObjectURL(await (await fetch(pane.image)).blob());
  field.pane = { ...pane, image };
  viewer.addPane(field.pane);
  printout.addField(field);
  setLayer();
}

// Crops count as seen from when they are drawn, so their picture must be ready by then.
export const decoded = (pane) => Object.assign(new Image(), { src: pane.image }).decode();

export function showLayer(name) {
  $("layer").value = name;
  setLayer();
}

function setLayer() {
  viewer.setLayer($("layer").value, fields.map(({ pane }) => pane).filter(Boolean));
  $("legend").textContent = $("layer").selectedOptions[0].dataset.legend ?? "";
}

// Returns the tool that was in hand. Each acts once, so a stray or second click does nothing.
export function setTool(tool) {
  const before = $("viewer").dataset.tool;
  const chosen = tool === before ? undefined : tool;
  if (chosen) $("viewer").dataset.tool = chosen;
  else delete $("viewer").dataset.tool;
  for (const button of $("tools").children) button.ariaPressed = button.dataset.tool === chosen;
  return before;
}

// Each click shows the next of them.
function offerPlaces(warning, places) {
  let number = -1;
  warning.onclick = () => {
    number = (number + 1) % places.length;
    const [left, top, right, bottom] = places[number];
    viewer.showPlace([left, top, right - left, bottom - top]);
    warning.querySelector("button").textContent = `Place ${number + 1} of ${places.length}`;
    $("stage").scrollIntoView({ block: "nearest" });
  };
}

export function startSlide() {
  for (const button of $("tools").children) button.onclick = () => setTool(button.dataset.tool);
  data.warnings.forEach((places, n) => places.length && offerPlaces($(`warning-${n}`), places));
  $("zoom-in").onclick = () => viewer.zoom(1 / 1.6);
  $("zoom-out").onclick = () => viewer.zoom(1.6);
  $("whole").onclick = viewer.showWhole;
  $("layer").onchange = setLayer;
  $("outlines").onchange = () => $("viewer").classList.toggle("plain", !$("outlines").checked);
  onRedraw(() => viewer.update({ points, areas: decisions.areas, fields, current }));
}
