// A field's cells as crops, a page at a time: what is on the page is what the reader has seen.

import { element, isDecided, isYes } from "./drawing.js";
import { percent } from "./wording.js";

// Screen pixels. A finger needs room beside the crop's own button.
const CROP = matchMedia("(pointer: coarse)").matches ? 104 : 70;
const CROP_UM = 21;
const CROP_GAP = 4;

export function makeGallery(container, data, { onPoint, opinionsOn }) {
  const zoom = CROP / (CROP_UM / data.mpp);
  container.style.setProperty("--crop", `${CROP}px`);
  container.style.setProperty("--gap", `${CROP_GAP}px`);

  function markOf(point) {
    if (!point.cell) return "added";
    if (point.verdict === "skipped") return "?";
    if (isDecided(point)) return isYes(point) ? "✓" : "✗";
    return data.hidesModel ? "" : percent(point.cell.p);
  }

  const crops = new Map(); // By the point's row.

  function mark(point) {
    const crop = crops.get(point.row);
    if (!crop) return;
    crop.classList.toggle("yes", isYes(point));
    crop.classList.toggle("no", point.verdict === "rejected");
    crop.classList.toggle("skipped", point.verdict === "skipped");
    crop.firstChild.ariaLabel = isYes(point) ? "Eosinophil" : "No eosinophil";
    crop.firstChild.dataset.mark = markOf(point);
  }

  function addCrop(point, pane) {
    const crop = element(container, "div", { className: "crop" });
    const flip = element(crop, "button", { className: "flip", ariaPressed: null });
    crops.set(point.row, crop);
    mark(point);
    // The second click of a double click would flip it back.
    flip.onclick = (event) => event.detail < 2 && gallery.onFlip(point);
    const [left, top, width, height] = pane.box;
    flip.style.backgroundImage = `url(${pane.image})`;
    flip.style.backgroundSize = `${width * zoom}px ${height * zoom}px`;
    const x = CROP / 2 - (point.at[0] - left) * zoom;
    const y = CROP / 2 - (point.at[1] - top) * zoom;
    flip.style.backgroundPosition = `${x}px ${y}px`;
    if (point.cell)
      element(crop, "button", {
        className: "skip",
        textContent: "?",
        title: "Leave undecided",
        onclick: () => gallery.onSkip(point),
      });
    const opinions = opinionsOn(point.at);
    if (opinions.length) {
      const badge = element(crop, "span", { className: "opinions" });
      for (const { reader, isYes } of opinions)
        element(badge, "b", {
          textContent: `${isYes ? "✓" : "✗"} ${reader}`,
          className: isYes ? "yes" : "no",
        });
    }
    crop.onpointerenter = flip.onfocus = () => onPoint(point.at);
    crop.onpointerleave = () => onPoint(null);
  }

  const gallery = {
    /** @type {(point: object) => void} */
    onFlip: null,
    /** @type {(point: object) => void} */
    onSkip: null,
    mark,
    get pageSize() {
      const fitting = (length) => Math.max(Math.floor((length + CROP_GAP) / (CROP + CROP_GAP)), 1);
      return fitting(container.clientWidth) * fitting(container.clientHeight);
    },
    show(points, pane) {
      const focused = [...container.children].findIndex((crop) =>
        crop.contains(document.activeElement),
      );
      container.replaceChildren();
      crops.clear();
      for (const point of points) addCrop(point, pane);
      container.children[focused]?.firstChild.focus({ preventScroll: true });
    },
  };
  return gallery;
}
