// Positions are [x, y] in the image's own pixels. Polygons are as in a GeoJSON MultiPolygon.

/** @type {(one: Position, other: Position) => number} */
export const distance = ([x, y], [otherX, otherY]) =>
  Math.sqrt((x - otherX) ** 2 + (y - otherY) ** 2);

export function insidePolygons([x, y], polygons) {
  let inside = false;
  for (const rings of polygons)
    for (const ring of rings) {
      for (let n = 1; n < ring.length; n++) {
        const [[x0, y0], [x1, y1]] = [ring[n - 1], ring[n]];
        if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
      }
    }
  return inside;
}

const sidesOf = (polygons) =>
  polygons.flat().flatMap((ring) => ring.slice(1).map((end, n) => [ring[n], end]));
const isLeftOf = ([[x0, y0], [x1, y1]], [x, y]) => (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0);
const parts = (side, [start, end]) => isLeftOf(side, start) !== isLeftOf(side, end);

export function overlap(one, other) {
  const startsIn = (polygons, around) => polygons.some(([[at]]) => insidePolygons(at, around));
  const otherSides = sidesOf(other);
  const crosses = (side) => otherSides.some((far) => parts(side, far) && parts(far, side));
  return startsIn(one, other) || startsIn(other, one) || sidesOf(one).some(crosses);
}

// Its sides touch the circle from outside, so it holds every cell of the field.
export function circlePolygons([x, y], radius) {
  const corners = 64;
  const reach = radius / Math.cos(Math.PI / corners) + 0.1;
  const ring = Array.from({ length: corners + 1 }, (_, n) => {
    const angle = (2 * Math.PI * (n % corners)) / corners;
    return [x + reach * Math.cos(angle), y + reach * Math.sin(angle)].map(rounded);
  });
  return [[ring]];
}

export const rounded = (value) => Math.round(100 * value) / 100;
/** @type {(at: Position, box: number[]) => boolean} */
export const inBox = ([x, y], [left, top, width, height]) =>
  x >= left && x < left + width && y >= top && y < top + height;

// Returns a function that finds the indices of the points within `reach` of a position.
export function makeIndex(points, reach) {
  const key = (x, y) => Math.floor(x / reach) * 1e6 + Math.floor(y / reach);
  const buckets = new Map();
  points.forEach(([x, y], row) => {
    if (!buckets.has(key(x, y))) buckets.set(key(x, y), []);
    buckets.get(key(x, y)).push(row);
  });
  return (at) => {
    const rows = [];
    for (const across of [-1e6, 0, 1e6])
      for (const down of [-1, 0, 1]) {
        for (const row of buckets.get(key(...at) + across + down) ?? []) {
          if (distance(points[row], at) <= reach) rows.push(row);
        }
      }
    return rows;
  };
}

// The centre of area. A polygon's first ring is its outline, and the others are holes.
export function centroidOf(rings) {
  const [originX, originY] = rings[0][0];
  let [area, x, y] = [0, 0, 0];
  rings.forEach((corners, number) => {
    const ring = corners.map((at) => [at[0] - originX, at[1] - originY]);
    const crosses = ring.slice(1).map(([x1, y1], n) => ring[n][0] * y1 - x1 * ring[n][1]);
    const sign = Math.sign(crosses.reduce((sum, cross) => sum + cross)) * (number ? -1 : 1);
    crosses.forEach((cross, n) => {
      area += sign * cross;
      x += sign * cross * (ring[n][0] + ring[n + 1][0]);
      y += sign * cross * (ring[n][1] + ring[n + 1][1]);
    });
  });
  return area ? [originX + x / (3 * area), originY + y / (3 * area)] : rings[0][0];
}
