// The epithelium's area under the reader's drawings, as counting/verdict.py has it for tables.

import { data } from "./data.js";
import { pathOf } from "./drawing.js";

const SIDE = 1200; // Of the canvas on which it is measured.
let last = { drawings: [], mm2: data.epitheliumMm2 };

export function epitheliumMm2(areas) {
  const drawings = areas.filter(({ verdict }) => verdict !== "confirmed");
  const isSame =
    drawings.length === last.drawings.length &&
    drawings.every((one, n) => one === last.drawings[n]);
  if (!isSame) {
    const before = pixelsAfter([]);
    const pixelMm2 = before ? data.epitheliumMm2 / before : (data.mpp / 1000) ** 2;
    last = { drawings, mm2: pixelsAfter(drawings) * pixelMm2 };
  }
  return last.mm2;
}

// In the image's own pixels. Glass in a drawing adds nothing.
function pixelsAfter(drawings) {
  const [left, top, width, height] = data.backdrops[0]?.box ?? [0, 0, ...data.size];
  const scale = SIDE / Math.max(width, height);
  const canvas = new OffscreenCanvas(SIDE, SIDE).getContext("2d", { willReadFrequently: true });
  canvas.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
  const paint = (polygons, operation) => {
    canvas.globalCompositeOperation = operation;
    canvas.fill(new Path2D(pathOf(polygons)), "evenodd");
  };
  paint(data.epithelium, "source-over");
  for (const { verdict, polygons } of drawings)
    paint(polygons, verdict === "included" ? "source-over" : "destination-out");
  if (data.fragments.length) paint(data.fragments.flat(), "destination-in");
  const values = canvas.getImageData(0, 0, SIDE, SIDE).data;
  let opacity = 0;
  for (let n = 3; n < values.length; n += 4) opacity += values[n];
  return opacity / 255 / scale ** 2;
}
