// The printed report: the overview, each field, and who decided what.

import {
  boxOfField,
  drawCells,
  drawFields,
  drawImage,
  drawRegions,
  element,
  isDecided,
  svgElement,
} from "./drawing.js";
import { inBox } from "./geometry.js";

export function makePrintout(sheets, history, data) {
  function addSheet(className, box, images) {
    const figure = element(sheets, "figure", { className });
    const svg = svgElement(figure, "svg", { viewBox: box.join(" ") });
    for (const { image, box: covered } of images) drawImage(svg, image, covered);
    return { marks: svgElement(svg, "g"), caption: element(figure, "figcaption"), box };
  }
  const overview = data.backdrops.length
    ? addSheet("overview", data.backdrops[0].box, data.backdrops)
    : null;
  const fieldSheets = new Map();

  function listReaders(standing) {
    history.replaceChildren();
    for (const [reader, actions] of Map.groupBy(standing, (action) => action.reader || "Unnamed")) {
      const areas = (verdict) =>
        actions.flatMap((action) => action.areas).filter((area) => area.verdict === verdict).length;
      const cells = new Set(
        actions
          .flatMap((action) => action.cells)
          .filter(isDecided)
          .map(({ at }) => String(at)),
      ).size;
      const row = element(history, "tr");
      const last = new Date(actions.at(-1).time).toLocaleString();
      for (const textContent of [reader, last, cells, areas("confirmed"), areas("excluded")])
        element(row, "td", { textContent });
    }
    if (!standing.length)
      element(element(history, "tr"), "td", { colSpan: 5, textContent: "Nobody has reviewed it." });
  }

  return {
    // Pictures must have loaded before printing starts.
    addField: (field) =>
      fieldSheets.set(field, addSheet("", boxOfField(data, field), [field.pane])),
    refresh(fields, points, decisions, describe) {
      listReaders(decisions.standing);
      for (const { marks } of [overview, ...fieldSheets.values()].filter(Boolean)) {
        marks.replaceChildren();
        drawRegions(marks, data, decisions.areas);
      }
      if (overview) drawFields(overview.marks, data, fields, null, overview.box[2] / 50);
      for (const [field, { marks, caption, box }] of fieldSheets) {
        drawCells(
          marks,
          points.filter(({ at }) => inBox(at, box)),
          data.mpp,
        );
        drawFields(marks, data, [field], null, 0);
        const microns = Math.round(box[2] * data.mpp);
        caption.textContent = `${describe(field)}. ${microns} µm across.`;
      }
    },
  };
}
