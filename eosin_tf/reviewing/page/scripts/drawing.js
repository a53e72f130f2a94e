// SVG in the image's own pixels, for the viewer and for print.

const FAINT = 0.1; // An undecided candidate below this is in the gallery, but not outlined.
const RING_UM = 6; // The radius of the mark on a cell that has no outline.

export function element(parent, tag, properties = {}) {
  return Object.assign(parent.appendChild(document.createElement(tag)), properties);
}

export function svgElement(parent, tag, attributes = {}) {
  const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export function drawImage(parent, href, [x, y, width, height]) {
  return svgElement(parent, "image", { href, x, y, width, height, preserveAspectRatio: "none" });
}

export const pathOf = (polygons) =>
  polygons
    .flat()
    .map((ring) => `M${ring.join(" ")}Z`)
    .join("");

function drawPolygons(parent, polygons, className) {
  return svgElement(parent, "path", { d: pathOf(polygons), class: className });
}

// Whether a point counts as an eosinophil as things stand: by a verdict, or else by the model.
export const isYes = ({ verdict, cell }) =>
  verdict === "accepted" || (!isDecided({ verdict }) && Boolean(cell.detected));
export const isDecided = ({ verdict }) => ["accepted", "rejected", "skipped"].includes(verdict);
export const isCell = ({ cell, given }) => Boolean(cell ?? given);

export function drawCells(parent, points, mpp) {
  for (const point of points.filter(isCell)) {
    const classes = ["cell"];
    if (isYes(point)) classes.push("yes");
    if (point.verdict === "rejected" && point.cell.detected) classes.push("no");
    if (!point.counts) classes.push("out");
    if (isDecided(point)) classes.push("decided");
    const isDismissed = point.verdict === "rejected" || (!isDecided(point) && point.cell.p < FAINT);
    if (isDismissed && !point.cell.detected) continue;
    const shape = point.cell?.outline
      ? { points: point.cell.outline.join(" ") }
      : { cx: point.at[0], cy: point.at[1], r: RING_UM / mpp };
    const tag = shape.points ? "polygon" : "circle";
    // On a dark band, white shows against any stain.
    if (!point.counts) svgElement(parent, tag, { ...shape, class: "cell band" });
    svgElement(parent, tag, { ...shape, class: classes.join(" ") });
  }
}

export function drawRegions(parent, data, areas) {
  drawPolygons(parent, data.epithelium, "epithelium");
  drawPolygons(parent, data.roi ?? [], "roi");
  for (const { polygons, verdict } of areas) drawPolygons(parent, polygons, `area ${verdict}`);
}

// `labelSize` is 0 where the numbers would cover the tissue.
export function drawFields(parent, data, fields, current, labelSize) {
  fields.forEach((field, number) => {
    if (!data.hasFields) return;
    const [x, y] = field.centre;
    svgElement(parent, "circle", {
      cx: x,
      cy: y,
      r: data.radius,
      class: field === current ? "field current" : "field",
    });
    if (labelSize)
      svgElement(parent, "text", { x, y, "font-size": labelSize }).textContent = number + 1;
  });
}

// A field is shown whole, even where it reaches past the image's edge.
export function boxOfField(data, { centre: [x, y], pane }) {
  const reach = 1.02 * data.radius;
  return data.hasFields ? [x - reach, y - reach, 2 * reach, 2 * reach] : pane.box;
}
