// A field's cells as crops, a page at a time: what is on the page is what the reader has seen.

import { element, isDecided, isYes } from "./drawing.js";
import { percent } from "./wording.js";

const CROP = 70; // Screen pixels, which show:
const CROP_UM = 21;
const CROP_GAP = 4;

export function makeGallery(container, data, { onFlip, onSkip, onPoint }) {
  const zoom = CROP / (CROP_UM / data.blankReview.mpp);
  container.style.setProperty("--crop", `${CROP}px`);
  container.style.setProperty("--gap", `${CROP_GAP}px`);

  function markOf(point) {
    if (point.verdict === "skipped") return "?";
    if (isDecided(point)) return isYes(point) ? "✓" : "✗";
    return percent(point.cell.p);
  }

  function addCrop(point, pane) {
    const crop = element(container, "div", { className: "crop" });
    crop.classList.toggle("yes", isYes(point));
    crop.classList.toggle("no", point.verdict === "rejected");
    crop.classList.toggle("skipped", point.verdict === "skipped");
    const flip = element(crop, "button", {
      className: "flip",
      ariaPressed: null,
      ariaLabel: isYes(point) ? "Eosinophil" : "No eosinophil",
    });
    // The second click of a double click would flip it back.
    flip.onclick = (event) => event.detail < 2 && onFlip(point);
    flip.dataset.mark = markOf(point);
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
        onclick: () => onSkip(point),
      });
    crop.onpointerenter = flip.onfocus = () => onPoint(point.at);
    crop.onpointerleave = () => onPoint(null);
  }

  return {
    get pageSize() {
      const fitting = (length) => Math.max(Math.floor((length + CROP_GAP) / (CROP + CROP_GAP)), 1);
      return fitting(container.clientWidth) * fitting(container.clientHeight);
    },
    show(points, pane) {
      const focused = [...container.children].findIndex((crop) =>
        crop.contains(document.activeElement),
      );
      container.replaceChildren();
      for (const point of points) addCrop(point, pane);
      container.children[focused]?.firstChild.focus();
    },
  };
}
