// The slide, with pan and zoom as the SVG's viewBox. In the app, tiles sharpen it anywhere.

import { drawCells, drawFields, drawImage, drawRegions, svgElement } from "./drawing.js";
import { distance, inBox, rounded } from "./geometry.js";

const TILE = 512;
const SCALE_BARS_UM = [5000, 2000, 1000, 500, 200, 100, 50, 20, 10, 5, 2, 1];
const CELLS_WITHIN_RADII = 8; // A wider view shows the density instead of the cells.
const PLACE_MARGIN_UM = 80;
const CLICK_SLOP = 5; // Screen pixels that a press may move and still be a click.

export function makeViewer(svg, scaleBar, data) {
  const { mpp } = data;
  const groups = Array.from({ length: 8 }, () => svgElement(svg, "g"));
  const [backdrop, sharp, panes, density, layers, marks, place, gesture] = groups;
  density.classList.add("density");
  // Cuts them at the slide's edge.
  const tiles = svgElement(sharp, "svg", { width: data.size[0], height: data.size[1] });
  data.backdrops.forEach(({ image, box }, number) =>
    drawImage(number ? density : backdrop, image, box),
  );
  const wholeBox = data.backdrops[0]?.box ?? [0, 0, ...data.size];
  const tileImages = new Map();
  let [box, scene, frame] = [wholeBox, null, 0];

  const screenPerPixel = () => Math.min(svg.clientWidth / box[2], svg.clientHeight / box[3]) || 1;
  function visibleBox() {
    const [width, height] = [svg.clientWidth, svg.clientHeight].map(
      (side) => side / screenPerPixel(),
    );
    return [box[0] + (box[2] - width) / 2, box[1] + (box[3] - height) / 2, width, height];
  }

  function show(next) {
    box = next;
    svg.setAttribute("viewBox", box.join(" "));
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  function draw() {
    if (!scene) return;
    // Read once, since each reading after a change has the browser lay the page out again.
    const [visible, scale] = [visibleBox(), screenPerPixel()];
    const isClose = Math.min(visible[2], visible[3]) < CELLS_WITHIN_RADII * data.radius;
    const microns = SCALE_BARS_UM.find((length) => (length / mpp) * scale <= 140) ?? 1;
    scaleBar.textContent = `${microns} µm`;
    scaleBar.style.width = `${(microns / mpp) * scale}px`;
    density.style.display = isClose ? "none" : "";
    marks.replaceChildren();
    if (isClose)
      drawCells(
        marks,
        scene.points.filter(({ at }) => inBox(at, visible)),
        mpp,
      );
    drawRegions(marks, data, scene.areas);
    drawFields(marks, data, scene.fields, scene.current, isClose ? 0 : 14 / scale);
    if (data.app?.has_slide) drawTiles(visible, scale);
  }

  function drawTiles(visible, scale) {
    const [left, top, width, height] = visible;
    const level = Math.max(Math.floor(Math.log2(1 / (scale * devicePixelRatio))), 0);
    const side = TILE * 2 ** level;
    const range = (start, length, size) => {
      const [first, last] = [Math.max(start, 0), Math.min(start + length, size - 1)].map((at) =>
        Math.floor(at / side),
      );
      return Array.from({ length: last - first + 1 }, (_, n) => first + n);
    };
    const wanted = new Set();
    for (const row of range(top, height, data.size[1]))
      for (const column of range(left, width, data.size[0])) {
        const address = `tile/${level}/${column}/${row}.jpg`;
        wanted.add(address);
        if (!tileImages.has(address))
          tileImages.set(
            address,
            drawImage(tiles, address, [column * side, row * side, side, side]),
          );
      }
    // The last few stay, so that nothing flickers while sharper ones load.
    for (const [address, image] of [...tileImages].slice(0, -wanted.size - 16)) {
      if (!wanted.has(address)) tileImages.delete(address) && image.remove();
    }
    // The wanted ones go on top. Moving one that is there already would have it painted again.
    const onTop = new Set([...tiles.children].slice(-wanted.size));
    const images = [...wanted].map((address) => tileImages.get(address));
    if (!images.every((image) => onTop.has(image))) tiles.append(...images);
  }

  function zoom(factor, around = [box[0] + box[2] / 2, box[1] + box[3] / 2]) {
    const [x, y] = around;
    const limited = Math.min(
      Math.max(factor, 15 / mpp / box[2]),
      (2 * Math.max(...data.size, 2 * data.radius)) / box[2],
    );
    show([
      x + (box[0] - x) * limited,
      y + (box[1] - y) * limited,
      box[2] * limited,
      box[3] * limited,
    ]);
  }

  function position({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    return [rounded(x), rounded(y)];
  }

  const fingers = new Map();
  const onScreen = ({ clientX, clientY }) => [clientX, clientY];
  let press;
  svg.onpointerdown = (event) => {
    if (event.button) return;
    svg.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, event);
    const draws = ["included", "excluded"].includes(svg.dataset.tool);
    press =
      fingers.size === 1
        ? { at: position(event), start: onScreen(event), path: draws && [position(event)] }
        : null;
  };
  svg.onpointermove = (event) => {
    const before = fingers.get(event.pointerId);
    if (!before) return;
    fingers.set(event.pointerId, event);
    const other = [...fingers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
    if (other)
      return zoom(
        distance(onScreen(before), onScreen(other)) /
          (distance(onScreen(event), onScreen(other)) || 1),
        position(other),
      );
    if (!press || !(press.hasMoved ||= distance(onScreen(event), press.start) > CLICK_SLOP)) return;
    const at = position(event);
    if (!press.path)
      return show([box[0] + press.at[0] - at[0], box[1] + press.at[1] - at[1], box[2], box[3]]);
    press.path.push(at);
    gesture.replaceChildren();
    svgElement(gesture, "polyline", { class: "lasso", points: press.path.join(" ") });
  };
  svg.onpointerup = svg.onpointercancel = (event) => {
    fingers.delete(event.pointerId);
    gesture.replaceChildren();
    if (press && event.type === "pointerup") {
      if (!press.hasMoved) viewer.onClick(press.at);
      else if (press.path?.length > 2) viewer.onLasso([[[...press.path, press.path[0]]]]);
    }
    press = null;
  };
  svg.onwheel = (event) => {
    event.preventDefault();
    // A touchpad's pinch comes with Ctrl.
    zoom(Math.exp(event.deltaY / (event.ctrlKey ? 100 : 400)), position(event));
  };
  new ResizeObserver(draw).observe(svg.parentNode);

  const viewer = {
    /** @type {(at: Position) => void} */
    onClick: null,
    /** @type {(polygons: Polygons) => void} */
    onLasso: null,
    show,
    // Framed, with some of what is around it.
    showPlace([x, y, width, height]) {
      const margin = Math.max(0.2 * Math.max(width, height), PLACE_MARGIN_UM / mpp);
      place.replaceChildren();
      svgElement(place, "rect", { class: "place", x, y, width, height });
      show([x - margin, y - margin, width + 2 * margin, height + 2 * margin]);
    },
    zoom,
    showWhole: () => show(wholeBox),
    addPane: ({ image, box: covered }) => drawImage(panes, image, covered),
    update(next) {
      scene = next;
      draw();
    },
    setLayer(name, shownPanes) {
      layers.replaceChildren();
      for (const pane of shownPanes.filter(({ layers: own }) => own[name])) {
        const [x, y, width, height] = pane.layerBox;
        svgElement(layers, "rect", { x, y, width, height, fill: "#20232c", opacity: 0.6 });
        drawImage(layers, pane.layers[name], pane.layerBox);
      }
    },
    pointAt(at) {
      gesture.replaceChildren();
      if (at)
        svgElement(gesture, "circle", { class: "pointer", cx: at[0], cy: at[1], r: 14 / mpp });
    },
  };
  return viewer;
}
