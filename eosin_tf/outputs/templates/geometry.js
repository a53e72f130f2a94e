// Positions are [x, y] in the image's own pixels. Polygons are as in a GeoJSON MultiPolygon.

const distance = ([x, y], [otherX, otherY]) => Math.sqrt((x - otherX) ** 2 + (y - otherY) ** 2);

function insidePolygons([x, y], polygons) {
  let inside = false;
  for (const rings of polygons) for (const ring of rings) {
    for (let n = 1; n < ring.length; n++) {
      const [[x0, y0], [x1, y1]] = [ring[n - 1], ring[n]];
      if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
    }
  }
  return inside;
}

// Its sides touch the circle from outside, so it holds every cell of the field.
function circlePolygons([x, y], radius) {
  const corners = 64;
  const reach = radius / Math.cos(Math.PI / corners) + 0.1;
  const ring = Array.from({ length: corners + 1 }, (_, n) => {
    const angle = (2 * Math.PI * (n % corners)) / corners;
    return [x + reach * Math.cos(angle), y + reach * Math.sin(angle)].map(rounded);
  });
  return [[ring]];
}

const rounded = (value) => Math.round(100 * value) / 100;
const middleOf = (ring) => [0, 1].map((axis) => ring.slice(1).reduce((sum, at) => sum + at[axis], 0) / (ring.length - 1));
const inBox = ([x, y], [left, top, width, height]) => x >= left && x < left + width && y >= top && y < top + height;

// Returns a function that finds the indices of the points within `reach` of a position.
function makeIndex(points, reach) {
  const key = (x, y) => Math.floor(x / reach) * 1e6 + Math.floor(y / reach);
  const buckets = new Map();
  points.forEach(([x, y], row) => {
    if (!buckets.has(key(x, y))) buckets.set(key(x, y), []);
    buckets.get(key(x, y)).push(row);
  });
  return (at) => {
    const rows = [];
    for (const across of [-1e6, 0, 1e6]) for (const down of [-1, 0, 1]) {
      for (const row of buckets.get(key(...at) + across + down) ?? []) {
        if (distance(points[row], at) <= reach) rows.push(row);
      }
    }
    return rows;
  };
}
