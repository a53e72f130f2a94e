// The sample's gallery: one crop at a time. The next shows only once the verdict is saved.

/** @type {(id: string) => any} */
const $ = (id) => document.getElementById(id);
const NO_ANSWER = "Not saved: the review app does not answer. Start it again, and repeat the key.";
const TICKS = "M.5 .3v.07M.5 .7v-.07M.3 .5h.07M.7 .5h-.07";
const CLICK_RADIUS = 0.022; // As a share of a window's crop: 4 µm.
const QUESTIONS = {
  cell: "Is the cell between the ticks an eosinophil?",
  window: "Click every eosinophil whose centre is in the frame. A second click takes it back.",
  done: "The sample is read. Stop the app, and run eosin calibrate.",
};

const items = JSON.parse($("items").textContent);
const done = items.filter(({ verdict }) => verdict);
const addressOf = (route, { key }) => `sample.${route}?key=${key}`;
let [current, clicks, isBusy] = [undefined, [], false];

function drawMarks() {
  const { kind, margin } = current;
  const side = 1 - 2 * margin;
  const frame = `<rect x="${margin}" y="${margin}" width="${side}" height="${side}"/>`;
  const rings = clicks.map(([x, y]) => `<circle cx="${x}" cy="${y}" r="${CLICK_RADIUS}"/>`);
  $("marks").innerHTML = kind === "cell" ? `<path d="${TICKS}"/>` : frame + rings.join("");
  $("finish").firstChild.textContent = `Done: ${clicks.length} `;
}

async function show(item, earlierClicks = []) {
  [current, clicks] = [item, earlierClicks];
  if (item) {
    $("crop").src = addressOf("crop", item);
    await $("crop").decode();
    drawMarks();
  }
  $("gallery").className = `card ${item?.kind ?? "done"}`;
  $("question").textContent = QUESTIONS[item?.kind ?? "done"];
  Object.assign($("progress"), { max: items.length, value: done.length });
  $("read").textContent = `${done.length} of ${items.length} read and saved.`;
  $("undo").disabled = !done.length;
}

const showNext = () => show(items.find(({ verdict }) => !verdict));

async function save(item, verdict) {
  const reply = await fetch(addressOf("verdict", item), {
    method: "POST",
    body: JSON.stringify({ verdict, was: item.verdict, clicks, reader: $("reader").value }),
    signal: AbortSignal.timeout(10_000),
  }).catch(() => null);
  if (!reply?.ok) throw new Error(reply ? `Not saved. ${await reply.text()}` : NO_ANSWER);
  Object.assign(item, await reply.json());
}

async function decide(kind, verdict) {
  if (!current || (kind && current.kind !== kind)) return;
  await save(current, verdict);
  done.push(current);
  await showNext();
}

async function undo() {
  const last = done.at(-1);
  if (!last) return;
  const earlierClicks = last.clicks;
  await save(last, "");
  await show(done.pop(), earlierClicks);
}

// A key that comes while the crop is changing was not meant for the new one.
async function act(step) {
  if (isBusy) return;
  isBusy = true;
  delete document.body.dataset.ready;
  try {
    if (current && !$("crop").naturalWidth) await show(current, clicks);
    else await step();
    $("trouble").hidden = true;
  } catch (error) {
    const textContent = error.name === "EncodingError" ? NO_ANSWER : error.message;
    Object.assign($("trouble"), { textContent, hidden: false });
  }
  isBusy = false;
  document.body.dataset.ready = "true";
}

const steps = {
  yes: () => decide("cell", "yes"),
  no: () => decide("cell", "no"),
  unsure: () => decide(null, "unsure"),
  finish: () => decide("window", String(clicks.length)),
  undo,
};
const KEYS = { y: "yes", n: "no", s: "unsure", enter: "finish", u: "undo" };
for (const [id, step] of Object.entries(steps)) $(id).onclick = () => act(step);

addEventListener("keydown", (event) => {
  const step = steps[KEYS[event.key.toLowerCase()]];
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
  if (event.target === $("reader")) return event.key === "Enter" && $("reader").blur();
  if (!step || !isPlain) return;
  event.preventDefault();
  act(step);
});

$("marks").onclick = ({ clientX, clientY }) => {
  if (current?.kind !== "window" || isBusy) return;
  const { left, top, width, height } = $("marks").getBoundingClientRect();
  const [x, y] = [(clientX - left) / width, (clientY - top) / height];
  const others = clicks.filter((at) => Math.hypot(at[0] - x, at[1] - y) > 0.7 * CLICK_RADIUS);
  const isInside = [x, y].every((share) => Math.abs(share - 0.5) <= 0.5 - current.margin);
  clicks = others.length < clicks.length || !isInside ? others : [...clicks, [x, y]];
  drawMarks();
};

await act(showNext);

export {};
