// The page: keys and clicks become actions, and every action redraws the answer.

import { actionsInFile, asGeoJson } from "./decisions.js";
import { boxOfField, element, isCell, isDecided, isYes } from "./drawing.js";
import { answer, data, decisions, fields, points, updateAnswer } from "./fields.js";
import { areaOf, cellsIn, describe, fieldAt, fragmentOf } from "./fields.js";
import { highestStored, isConfirmed, isExcluded, isOpen, nextField } from "./fields.js";
import { makeGallery } from "./gallery.js";
import { distance, inBox } from "./geometry.js";
import { makePrintout } from "./printing.js";
import { makeLog } from "./saving.js";
import { makeViewer } from "./viewer.js";
import { percent, range, statusOf } from "./wording.js";

/** @type {(id: string) => any} */
const $ = (id) => document.getElementById(id);
const READER_KEY = "eosin_tf reader";
const LOOKING_MS = 450; // Crops must have been on screen this long before they can be accepted.

const NO_COUNT =
  "The review app does not answer, or the slide was scanned anew, so nothing more can be " +
  "decided. Download your decisions before you leave.";

const log = makeLog(data, { onChange: () => inTurn(() => {}), onSaved: saySaved });
const viewer = makeViewer($("viewer"), $("scale"), data, {
  onClick: (at) => inTurn(() => clickOnSlide(at)),
  onLasso: (polygons) => inTurn(() => drawnOnSlide(polygons)),
});
const gallery = makeGallery($("gallery"), data, {
  onFlip: (point) => inTurn(() => flip(asNow(point))),
  onSkip: (point) => inTurn(() => judge(asNow(point), "skipped")),
  onPoint: viewer.pointAt,
});
const printout = makePrintout($("sheets"), $("history").tBodies[0], data);
let current;
let inputAt = 0; // When the input that has its turn was given.
let turn = Promise.resolve();
let [page, pageShownAt, shown] = [0, 0, []];

// ---- Fields

async function setPane(field, pane) {
  // A short address for the picture, since every crop names it.
  field.pane = { ...pane, image: URL.createObjectURL(await (await fetch(pane.image)).blob()) };
  await Object.assign(new Image(), { src: field.pane.image }).decode();
  viewer.addPane(field.pane);
  printout.addField(field);
}

async function open(field) {
  if (!(await recount())) return;
  current = field;
  viewer.show(boxOfField(data, field));
  if (!field.pane && data.app?.hasSlide) {
    turnTo(0);
    const reply = await fetch(`pane?x=${field.centre[0]}&y=${field.centre[1]}`).catch(() => null);
    if (reply?.ok) await setPane(field, await reply.json());
    else sayTrouble("This field could not be read from the slide.");
    setLayer();
  }
  turnTo(firstOpenPage());
}

// ---- The gallery's pages

// Without a peak in epithelium the fields are of any tissue, and all their cells are shown.
const isListed = (point) => point.counts || (!data.hasPeak && !point.isExcluded);
const likelihood = ({ cell }) => cell?.p ?? -1;
const listed = () =>
  current.pane
    ? cellsIn(current)
        .filter(isListed)
        .sort((a, b) => likelihood(b) - likelihood(a) || a.row - b.row)
    : [];
const firstOpenPage = () =>
  Math.max(Math.floor(listed().findIndex((point) => !isDecided(point)) / gallery.pageSize), 0);

function turnTo(number) {
  [page, pageShownAt] = [number, performance.now()];
  draw();
}

// ---- Actions

function act(action) {
  log.record({ reader: $("reader").value.trim(), ...action });
  return recount();
}

const verdictOn = (point, verdict) => ({
  at: point.given?.at ?? point.at,
  verdict,
  outline: point.cell?.outline ?? null,
});
const judge = (point, verdict) => act({ cells: [verdictOn(point, verdict)] });

const asNow = (point) => (point.cell ? points[point.row] : point);

function flip(point) {
  if (!point.cell) return judge(point, "removed");
  return judge(point, isYes(point) ? "rejected" : "accepted");
}

async function accept() {
  if (inputAt - pageShownAt < LOOKING_MS) return;
  const cells = shown
    .filter((point) => !isDecided(point))
    .map((point) => verdictOn(point, isYes(point) ? "accepted" : "rejected"));
  const isLast = listed().every((point) => isDecided(point) || shown.includes(point));
  const unseen = cellsIn(current).filter((point) => !isListed(point) && !point.given);
  if (isLast)
    await act({
      cells: [...cells, ...unseen.map((point) => verdictOn(point, "unseen"))],
      areas: [areaOf(current, "confirmed")],
    });
  else await act({ cells });
  turnTo(isLast ? page : firstOpenPage());
}

async function exclude(area) {
  if (inputAt - pageShownAt < LOOKING_MS) return;
  if (!(await act({ areas: [area] }))) return;
  const next = await nextField(current, log.actions);
  if (next) await open(next);
}

async function undo() {
  const last = decisions.standing.findLast(({ reader }) => reader === $("reader").value.trim());
  if (last) await act({ undoes: last.id });
}

function setTool(tool) {
  const chosen = tool === $("viewer").dataset.tool ? undefined : tool;
  if (chosen) $("viewer").dataset.tool = chosen;
  else delete $("viewer").dataset.tool;
  for (const button of $("tools").children) button.ariaPressed = button.dataset.tool === chosen;
}

// Each tool acts once, so a stray or second click does nothing.
async function clickOnSlide(at) {
  const { tool } = $("viewer").dataset;
  if (!inBox(at, [0, 0, ...data.size])) return;
  setTool(undefined);
  if (tool === "place") await open(fieldAt(at));
  if (tool === "add") await addCell(at);
  if (tool) return;
  const clicked = fields.find((field) => field.pane && distance(field.centre, at) <= data.radius);
  if (clicked && distance(current.centre, at) > data.radius) await open(clicked);
}

function addCell(at) {
  const reach = data.rules.sameCellUm / data.blankReview.mpp;
  const known = points.filter(isCell).find((point) => distance(point.at, at) <= reach);
  return judge(known ?? { at }, "accepted");
}

function drawnOnSlide(polygons) {
  const verdict = $("viewer").dataset.tool;
  setTool(undefined);
  return verdict && act({ areas: [{ verdict, polygons, centre: null }] });
}

async function load(files) {
  for (const file of files)
    await actionsInFile(file, data).then(log.add, ({ message }) => sayTrouble(message));
}

// ---- Counting

// The app counts, and takes a moment. Each input waits its turn, so none acts on an old answer.
function inTurn(step) {
  const givenAt = performance.now();
  turn = turn
    .then(async () => {
      inputAt = givenAt;
      if (await recount()) await step();
      await recount();
    })
    .catch(reportError);
  return turn;
}

// Says whether the answer is up to date.
async function recount() {
  const before = answer;
  try {
    await updateAnswer(log.actions);
  } catch (error) {
    if (!data.app) throw error;
    sayTrouble(NO_COUNT);
    return false;
  }
  if ($("trouble").textContent === NO_COUNT) sayTrouble("");
  if (current && answer !== before) draw();
  return true;
}

// ---- Drawing

function drawAnswer() {
  const threshold = Number($("threshold")?.value);
  const reached = answer.thresholds[threshold];
  $("count").textContent = answer.peak?.count ?? "–";
  $("interval").textContent = answer.peak ? range(answer.peak) : "–";
  if (data.hasFields) $("chance").textContent = reached ? percent(reached.chance) : "–";
  $("status").textContent = statusOf(answer, threshold, data, {
    isConfirmed: isConfirmed(current),
    hasAreas: decisions.areas.length > 0,
    canGoOn: data.app?.hasSlide || fields.some((field) => field.pane && isOpen(field)),
  });
  $("status").className = reached?.settled ? "settled" : "";
}

function drawTabs() {
  $("tabs").replaceChildren();
  fields.forEach((field, number) => {
    let mark = isConfirmed(field) ? " ✓" : "";
    if (isExcluded(field)) mark = " ✗";
    const textContent =
      (data.hasFields ? `${number ? "" : "Field "}${number + 1}` : "Image") + mark;
    element($("tabs"), "button", {
      textContent,
      title: describe(field),
      ariaPressed: field === current,
      onclick: () => inTurn(() => open(field)),
    });
  });
}

function drawGallery() {
  const outside = cellsIn(current).filter(
    (point) => !point.counts && !point.isExcluded && isYes(point),
  );
  $("outside").hidden = !outside.length;
  $("outside").firstChild.textContent =
    `${outside.length} outlined cells here lie outside the epithelium, and do not count.`;
  $("question").textContent =
    describe(current) + (current.pane ? "" : ". Its picture is not at hand");
  const [all, size] = [listed(), gallery.pageSize];
  const pages = Math.max(Math.ceil(all.length / size), 1);
  page = Math.min(page, pages - 1);
  const before = shown.map(({ at }) => String(at));
  shown = all.slice(page * size, (page + 1) * size);
  if (shown.some(({ at, cell }) => cell && !before.includes(String(at))))
    pageShownAt = performance.now();
  gallery.show(shown, current.pane);

  const waiting = shown.filter((point) => !isDecided(point)).length;
  const isLast = all.every((point) => isDecided(point) || shown.includes(point));
  $("accept").textContent = isLast ? "Accept as shown: none is missed " : "Accept these as shown ";
  element($("accept"), "kbd", { textContent: "A" });
  $("accept").disabled =
    !current.pane || isExcluded(current) || (!waiting && (isConfirmed(current) || !isLast));
  $("page").textContent = `${page + 1} of ${pages}`;
  [$("back").disabled, $("on").disabled] = [page === 0, page === pages - 1];
  $("exclude").disabled = isExcluded(current);
  $("exclude-fragment").disabled = isExcluded(current) || !data.fragments.length;
  $("next").hidden = !data.hasFields;
  $("undo").disabled = !decisions.standing.length;
}

function draw() {
  drawAnswer();
  drawTabs();
  drawGallery();
  viewer.update({ points, areas: decisions.areas, fields, current });
}

function setLayer() {
  viewer.setLayer($("layer").value, fields.map(({ pane }) => pane).filter(Boolean));
  $("legend").textContent = $("layer").selectedOptions[0].dataset.legend ?? "";
}

function sayTrouble(text) {
  Object.assign($("trouble"), { textContent: text, hidden: !text });
}

function saySaved(isSaved) {
  const where = data.app
    ? "Saved in the result folder."
    : "Kept in this browser. To count them, download them into the result folder.";
  const failure = data.app
    ? "Not saved: the review app does not answer, or the slide was scanned anew."
    : "This browser cannot keep your decisions.";
  $("saved").textContent = isSaved ? where : "";
  sayTrouble(isSaved ? "" : `${failure} Download them before you leave.`);
}

// ---- Wiring

const decidingClicks = {
  accept,
  undo,
  next: async () => open((await nextField(current, log.actions)) ?? current),
  exclude: () => exclude(areaOf(current, "excluded")),
  "exclude-fragment": () =>
    fragmentOf(current) &&
    exclude({ verdict: "excluded", polygons: fragmentOf(current), centre: null }),
  include: () => act({ areas: [areaOf(current, "included")] }),
};
const clicks = {
  back: () => turnTo(page - 1),
  on: () => turnTo(page + 1),
  "zoom-in": () => viewer.zoom(1 / 1.6),
  "zoom-out": () => viewer.zoom(1.6),
  fit: () => viewer.show(boxOfField(data, current)),
  whole: viewer.showWhole,
  load: () => $("file").click(),
  download() {
    const file = new Blob([JSON.stringify(asGeoJson(log.actions, data))], {
      type: "application/geo+json",
    });
    Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(file),
      download: `${data.name}.review.geojson`,
    }).click();
  },
};
for (const [id, click] of Object.entries(decidingClicks)) $(id).onclick = () => inTurn(click);
for (const [id, click] of Object.entries(clicks)) $(id).onclick = () => click();
for (const button of $("tools").children) button.onclick = () => setTool(button.dataset.tool);
$("file").onchange = () =>
  load([...$("file").files]).then(() => {
    $("file").value = "";
  });
$("layer").onchange = setLayer;
$("outlines").onchange = () => $("viewer").classList.toggle("plain", !$("outlines").checked);

const KEYS = {
  a: "#accept",
  n: "#next",
  x: "#exclude",
  f: "#exclude-fragment",
  u: "#undo",
  o: "#outlines",
  0: "#fit",
  w: "#whole",
  m: "[data-tool=add]",
  p: "[data-tool=place]",
  "+": "#zoom-in",
  "=": "#zoom-in",
  "-": "#zoom-out",
  arrowleft: "#back",
  arrowright: "#on",
};
addEventListener("keydown", (event) => {
  if (
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    document.activeElement.matches("select, [type=text]")
  )
    return;
  if (event.key === "Escape") setTool(undefined);
  const target = KEYS[event.key.toLowerCase()];
  if (!target || (event.repeat && !target.startsWith("#zoom"))) return;
  const control = document.querySelector(`:is(button, input)${target}`);
  if (control instanceof HTMLElement) control.click();
});
addEventListener("beforeprint", () => printout.refresh(fields, points, decisions, describe));

try {
  $("reader").value = localStorage.getItem(READER_KEY) ?? data.app?.reader ?? "";
  $("reader").onchange = () => localStorage.setItem(READER_KEY, $("reader").value);
} catch {
  $("reader").value = data.app?.reader ?? "";
}
if (data.hasFields) {
  for (const value of data.rules.thresholds)
    element($("threshold"), "option", { value, textContent: `${value} or more` });
  $("threshold").onchange = drawAnswer;
}
// The gallery and the viewer take what the answer leaves of the window.
new ResizeObserver(() => {
  document.body.style.setProperty(
    "--above",
    `${document.querySelector("header").offsetHeight + $("answer").offsetHeight + 24}px`,
  );
}).observe($("answer"));

await Promise.all(
  data.fields.map(({ centre, pane }) => setPane(fields[fields.push({ centre }) - 1], pane)),
);
await log.start();
// Fields are numbered by their outlined cells, and the question is about the highest count.
await inTurn(() => open(highestStored(fields) ?? fields[0]));
new ResizeObserver(() => current && drawGallery()).observe($("gallery"));
Object.assign(window, { lastAnswer: () => turn.then(() => answer) }); // For tests.
document.body.dataset.ready = "true";
