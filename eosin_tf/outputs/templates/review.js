// The page: keys and clicks become actions, and every action redraws the answer.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const READER_KEY = "eosin_tf reader";
const LOOKING_MS = 450; // Crops must have been on screen this long before they can be accepted.
const SAME_FIELD = 0.02; // Of the radius.

function percent(chance) {
  if (chance < 0.01) return "under 1%";
  return chance > 0.99 ? "over 99%" : `${Math.round(100 * chance)}%`;
}

const tally = await makeTally(data);
const keeper = makeKeeper(data, { onChange: recount, onSaved: saySaved });
const viewer = makeViewer($("viewer"), $("scale"), data, { onClick: clickOnSlide, onLasso: drawnOnSlide });
const gallery = makeGallery($("gallery"), data, { onFlip: flip, onSkip: (point) => judge(point, "skipped"), onPoint: viewer.pointAt });
const paper = makePaper($("sheets"), $("history").tBodies[0], data);
const fields = [];
let current, decisions, answer;
let [page, pageShownAt, shown] = [0, 0, []];

// ---- Fields

async function setPane(field, pane) {
  // A short address for the picture, since every crop names it.
  field.pane = { ...pane, image: URL.createObjectURL(await (await fetch(pane.image)).blob()) };
  await Object.assign(new Image(), { src: field.pane.image }).decode();
  viewer.addPane(field.pane);
  paper.addField(field);
}

function fieldAt(centre) {
  const known = fields.find((field) => distance(field.centre, centre) < SAME_FIELD * data.radius);
  return known ?? fields[fields.push({ centre: centre.map(rounded) }) - 1];
}

async function open(field) {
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

const areaOf = (field, verdict) => ({ verdict, polygons: circlePolygons(field.centre, data.radius), centre: field.centre });
const cellsIn = (field) => answer.membersAt(field.centre).filter(isCell);
const isConfirmed = (field) => decisions.areas.some(({ verdict, centre }) => verdict === "confirmed" && centre && fieldAt(centre) === field);

function isExcluded(field) {
  const members = answer.membersAt(field.centre);
  const byArea = decisions.areas.findLast(({ verdict, polygons }) => verdict !== "confirmed" && insidePolygons(field.centre, polygons));
  return members.length ? members.every(({ marked }) => marked === "excluded") : byArea?.verdict === "excluded";
}

const isOpen = (field) => !isConfirmed(field) && !isExcluded(field);
const countIn = (field) => estimateOf(answer.fieldTotals(field.centre)).count;

// The highest field that is left: anywhere on the slide if that can be shown, else a stored one.
function nextField() {
  const stored = fields.filter((field) => field !== current && field.pane && isOpen(field)).sort((a, b) => countIn(b) - countIn(a))[0];
  if (!data.app?.hasSlide || !data.hasFields) return stored;
  const taken = fields.filter((field) => field === current || !isOpen(field));
  const centre = answer.fullestFree((at) => taken.every((field) => distance(field.centre, at) > data.radius));
  if (!centre || (stored && countIn(stored) >= 0.9 * countIn({ centre }))) return stored;
  return fieldAt(centre);
}

// ---- The gallery's pages

// Without a peak in epithelium the fields are of any tissue, and all their cells are shown.
const isListed = (point) => point.counts || (!data.hasPeak && point.marked !== "excluded");
const likelihood = ({ cell }) => cell?.p ?? -1;
const listed = () => (current.pane ? cellsIn(current).filter(isListed).sort((a, b) => likelihood(b) - likelihood(a) || a.row - b.row) : []);
const firstOpenPage = () => Math.max(Math.floor(listed().findIndex((point) => !isDecided(point)) / gallery.pageSize), 0);

function turnTo(number) {
  [page, pageShownAt] = [number, performance.now()];
  draw();
}

// ---- Actions

function act(action) {
  keeper.record({ reader: $("reader").value.trim(), ...action });
}

const verdictOn = (point, verdict) => ({ at: point.given?.at ?? point.at, verdict, outline: point.cell?.outline ?? null });
const judge = (point, verdict) => act({ cells: [verdictOn(point, verdict)] });

function flip(point) {
  if (!point.cell) judge(point, "removed");
  else judge(point, isYes(point) ? "rejected" : "accepted");
}

function accept() {
  if (performance.now() - pageShownAt < LOOKING_MS) return;
  const cells = shown.filter((point) => !isDecided(point)).map((point) => verdictOn(point, isYes(point) ? "accepted" : "rejected"));
  const isLast = listed().every((point) => isDecided(point) || shown.includes(point));
  const unseen = cellsIn(current).filter((point) => !isListed(point) && !point.given);
  if (isLast) act({ cells: [...cells, ...unseen.map((point) => verdictOn(point, "unseen"))], areas: [areaOf(current, "confirmed")] });
  else act({ cells });
  turnTo(isLast ? page : firstOpenPage());
}

function exclude(area) {
  if (performance.now() - pageShownAt < LOOKING_MS) return;
  act({ areas: [area] });
  const next = nextField();
  if (next) open(next);
}

function fragmentOf(field) {
  const members = cellsIn(field).map(({ at }) => at);
  const held = (polygons) => [field.centre, ...members].filter((at) => insidePolygons(at, polygons)).length;
  return data.fragments.filter(held).sort((a, b) => held(b) - held(a))[0];
}

function undo() {
  const last = decisions.standing.findLast(({ reader }) => reader === $("reader").value.trim());
  if (last) act({ undoes: last.id });
}

function setTool(tool) {
  const chosen = tool === $("viewer").dataset.tool ? undefined : tool;
  if (chosen) $("viewer").dataset.tool = chosen;
  else delete $("viewer").dataset.tool;
  for (const button of $("tools").children) button.ariaPressed = button.dataset.tool === chosen;
}

// Each tool acts once, so a stray or second click does nothing.
function clickOnSlide(at) {
  const { tool } = $("viewer").dataset;
  if (!inBox(at, [0, 0, ...data.size])) return;
  if (tool === "place") open(fieldAt(at));
  if (tool === "add") addCell(at);
  if (tool) return setTool(undefined);
  const clicked = fields.find((field) => field.pane && distance(field.centre, at) <= data.radius);
  if (clicked && distance(current.centre, at) > data.radius) open(clicked);
}

function addCell(at) {
  const reach = data.rules.sameCellUm / data.blankReview.mpp;
  const known = answer.membersAt(at).filter(isCell).find((point) => distance(point.at, at) <= reach);
  judge(known ?? { at }, "accepted");
}

function drawnOnSlide(polygons) {
  act({ areas: [{ verdict: $("viewer").dataset.tool, polygons, centre: null }] });
  setTool(undefined);
}

async function load(files) {
  for (const file of files) await actionsInFile(file, data).then(keeper.add, ({ message }) => sayTrouble(message));
}

// ---- Drawing

function recount() {
  decisions = decisionsOf(keeper.actions, data);
  answer = tally(decisions);
  for (const { centre } of decisions.areas) if (centre && data.hasFields) fieldAt(centre);
  if (current) draw();
}

function status(threshold) {
  if (!data.hasFields) return isConfirmed(current) ? "Every cell is decided." : "The image is smaller than a field, so there is no threshold to settle.";
  if (!answer.totals) return data.hasPeak ? "All tissue is excluded, so there is no count." : "If there is epithelium, draw it to get a count.";
  const settled = answer.settled(threshold);
  if (settled === "high") return `Settled: ${threshold} or more. ${answer.mostAccepted} are accepted in one field.`;
  if (settled === "low") return `Settled: under ${threshold}.`;
  const sofar = `Not settled: ${answer.mostAccepted} of ${threshold} accepted in one field.`;
  const limit = percent(data.rules.settledChance);
  if (chanceOf(answer.totals, threshold) > 0.5) return sofar;
  if (data.isWarned) return `${sofar} With a caution, a low count cannot be settled.`;
  if (!decisions.areas.length) return `${sofar} To settle a low count, accept the highest field.`;
  const canGoOn = data.app?.hasSlide || fields.some((field) => field.pane && isOpen(field));
  if (canGoOn && !data.isPartial) return `${sofar} To settle a low count, accept fields until the probability is under ${limit}.`;
  return `${sofar} The rest of the doubt lies outside the fields stored here: go on in eosin review, with the slide.`;
}

function describe(field) {
  const name = data.hasFields ? `Field ${fields.indexOf(field) + 1}` : "The image";
  if (isExcluded(field)) return `${name}: excluded`;
  if (data.hasFields && !answer.totals) return `${name}: ${cellsIn(field).filter(isYes).length} outlined, in any tissue`;
  const { count, interval } = estimateOf(answer.fieldTotals(field.centre));
  return `${name}: ${count} (${interval})${isConfirmed(field) ? ", confirmed" : ""}`;
}

function drawAnswer() {
  const threshold = Number($("threshold")?.value);
  const { count, interval } = answer.totals ? estimateOf(answer.totals) : { count: "–", interval: "–" };
  $("count").textContent = count;
  $("interval").textContent = interval;
  if (data.hasFields) $("chance").textContent = answer.totals ? percent(chanceOf(answer.totals, threshold)) : "–";
  $("status").textContent = status(threshold);
  $("status").className = data.hasFields && answer.settled(threshold) ? "settled" : "";
}

function drawTabs() {
  $("tabs").replaceChildren();
  fields.forEach((field, number) => {
    let mark = isConfirmed(field) ? " ✓" : "";
    if (isExcluded(field)) mark = " ✗";
    const textContent = (data.hasFields ? `${number ? "" : "Field "}${number + 1}` : "Image") + mark;
    element($("tabs"), "button", { textContent, title: describe(field), ariaPressed: field === current, onclick: () => open(field) });
  });
}

function drawGallery() {
  const outside = cellsIn(current).filter((point) => !point.counts && point.marked !== "excluded" && isYes(point));
  $("outside").hidden = !outside.length;
  $("outside").firstChild.textContent = `${outside.length} outlined cells here lie outside the epithelium, and do not count.`;
  $("question").textContent = describe(current) + (current.pane ? "" : ". Its picture is not at hand");
  const [all, size] = [listed(), gallery.pageSize];
  const pages = Math.max(Math.ceil(all.length / size), 1);
  page = Math.min(page, pages - 1);
  const before = shown.map(({ at }) => String(at));
  shown = all.slice(page * size, (page + 1) * size);
  if (shown.some(({ at, cell }) => cell && !before.includes(String(at)))) pageShownAt = performance.now();
  gallery.show(shown, current.pane);

  const waiting = shown.filter((point) => !isDecided(point)).length;
  const isLast = all.every((point) => isDecided(point) || shown.includes(point));
  $("accept").textContent = isLast ? "Accept as shown: none is missed " : "Accept these as shown ";
  element($("accept"), "kbd", { textContent: "A" });
  $("accept").disabled = !current.pane || isExcluded(current) || (!waiting && (isConfirmed(current) || !isLast));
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
  viewer.update({ points: answer.points, areas: decisions.areas, fields, current });
}

function setLayer() {
  viewer.setLayer($("layer").value, fields.map(({ pane }) => pane).filter(Boolean));
  $("legend").textContent = $("layer").selectedOptions[0].dataset.legend ?? "";
}

function sayTrouble(text) {
  Object.assign($("trouble"), { textContent: text, hidden: !text });
}

function saySaved(isSaved) {
  const where = data.app ? "Saved in the result folder." : "Kept in this browser. To count them, download them into the result folder.";
  const failure = data.app ? "Not saved: the review app does not answer, or the slide was scanned anew." : "This browser cannot keep your decisions.";
  $("saved").textContent = isSaved ? where : "";
  sayTrouble(isSaved ? "" : `${failure} Download them before you leave.`);
}

// ---- Wiring

const clicks = {
  accept, undo,
  next: () => open(nextField() ?? current),
  exclude: () => exclude(areaOf(current, "excluded")),
  "exclude-fragment": () => fragmentOf(current) && exclude({ verdict: "excluded", polygons: fragmentOf(current), centre: null }),
  include: () => act({ areas: [areaOf(current, "included")] }),
  back: () => turnTo(page - 1),
  on: () => turnTo(page + 1),
  "zoom-in": () => viewer.zoom(1 / 1.6),
  "zoom-out": () => viewer.zoom(1.6),
  fit: () => viewer.show(boxOfField(data, current)),
  whole: viewer.showWhole,
  load: () => $("file").click(),
  download() {
    const file = new Blob([JSON.stringify(asGeoJson(keeper.actions, data))], { type: "application/geo+json" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${data.name}.review.geojson` }).click();
  },
};
for (const [id, click] of Object.entries(clicks)) $(id).onclick = () => click();
for (const button of $("tools").children) button.onclick = () => setTool(button.dataset.tool);
$("file").onchange = () => load([...$("file").files]).then(() => { $("file").value = ""; });
$("layer").onchange = setLayer;
$("outlines").onchange = () => $("viewer").classList.toggle("plain", !$("outlines").checked);

const KEYS = {
  a: "#accept", n: "#next", x: "#exclude", f: "#exclude-fragment", u: "#undo", o: "#outlines", 0: "#fit", w: "#whole",
  m: "[data-tool=add]", p: "[data-tool=place]", "+": "#zoom-in", "=": "#zoom-in", "-": "#zoom-out", arrowleft: "#back", arrowright: "#on",
};
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, [type=text]")) return;
  if (event.key === "Escape") setTool(undefined);
  const target = KEYS[event.key.toLowerCase()];
  if (target && (!event.repeat || target.startsWith("#zoom"))) document.querySelector(`:is(button, input)${target}`)?.click();
});
addEventListener("beforeprint", () => paper.refresh(fields, answer.points, decisions, describe));

try {
  $("reader").value = localStorage.getItem(READER_KEY) ?? data.app?.reader ?? "";
  $("reader").onchange = () => localStorage.setItem(READER_KEY, $("reader").value);
} catch {
  $("reader").value = data.app?.reader ?? "";
}
if (data.hasFields) {
  for (const value of data.rules.thresholds) element($("threshold"), "option", { value, textContent: `${value} or more` });
  $("threshold").onchange = drawAnswer;
}
// The gallery and the viewer take what the answer leaves of the window.
new ResizeObserver(() => {
  document.body.style.setProperty("--above", `${document.querySelector("header").offsetHeight + $("answer").offsetHeight + 24}px`);
}).observe($("answer"));

await Promise.all(data.fields.map(({ centre, pane }) => setPane(fields[fields.push({ centre }) - 1], pane)));
recount();
await keeper.start();
// Fields are numbered by their outlined cells, and the question is about the highest count.
await open(fields.filter((field) => field.pane && isOpen(field)).sort((a, b) => countIn(b) - countIn(a))[0] ?? fields[0]);
new ResizeObserver(drawGallery).observe($("gallery"));
window.review = { get answer() { return answer; } }; // For tests, which compare it with Python's.
document.body.dataset.ready = "true";
