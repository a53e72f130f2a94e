// The page's actions, and where they are kept: in the result folder through the app, or else in
// this browser. Until the app has an action, the browser keeps it too.

import { $, data, withStorage } from "./data.js";
import { mergeActions, newId } from "./decisions.js";
import { sayTrouble } from "./messages.js";
import { readerName } from "./reader.js";
import { ask, NO_ANSWER } from "./server.js";

const SYNC_MS = 3000;
const LATE_MS = 2500;
const READERS_WENT_ON = "A reader has decided more since this page was opened. Reload it.";

/** @type {Action[]} */
export let actions = data.actions;
export let whyClosed = data.whyClosed;
const unsaved = new Map();
let onChange = () => {};

export function startSaving(listener) {
  onChange = listener;
  sayTrouble("closed", whyClosed);
  sayTrouble("notes", data.notes.join(" "));
  if (whyClosed) return;
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
  addEventListener(data.app ? "focus" : "storage", sync);
  if (data.app) setInterval(() => (unsaved.size || !document.hidden) && sync(), SYNC_MS);
  addActions(data.app ? leftUnsent() : []);
}

export function record(content) {
  // Later than all that it has seen, even if another reader's clock runs ahead.
  const last = Date.parse(actions.at(-1)?.time) || 0;
  const action = {
    id: newId(),
    time: new Date(Math.max(Date.now(), last + 1)).toISOString(),
    reader: readerName(),
    model: data.model,
    reading: data.app?.reading ?? "open",
    cells: [],
    areas: [],
    undoes: null,
    ...content,
  };
  addActions([action]);
  return action;
}

export function addActions(more) {
  for (const action of more) {
    unsaved.set(action.id, action);
    if (data.app) withStorage(() => localStorage.setItem(keyOf(action.id), JSON.stringify(action)));
  }
  adopt(more);
  sync();
}

function adopt(others) {
  const merged = mergeActions(actions, others);
  if (merged.length === actions.length) return;
  actions = merged;
  onChange();
}

const sync = () => (data.app ? syncWithApp() : syncWithBrowser());

// ---- Offline

function syncWithBrowser() {
  // The key names the image and not the result, so decisions outlive a rerun.
  const key = `eosin_tf review ${data.blankReview.input_hash}`;
  const isKept = withStorage(() => {
    adopt(JSON.parse(localStorage.getItem(key)) ?? []);
    if (unsaved.size) localStorage.setItem(key, JSON.stringify(actions));
    unsaved.clear();
    return true;
  });
  const kept = "Kept in this browser. To count them, download them into the result folder.";
  const lost = "This browser cannot keep your decisions. Download them before you leave.";
  $("saved").textContent = isKept ? kept : "";
  sayTrouble("saving", isKept ? "" : lost);
}

// ---- In the app

let isSending = false;
let lateTimer;

function keyOf(id) {
  const { reading, reader, image_id } = data.app;
  return JSON.stringify(["eosin_tf unsent", reading, reading === "blind" && reader, image_id]) + id;
}

// What this or another page of the slide had not sent when it was closed.
function leftUnsent() {
  const read = () =>
    Object.entries(localStorage)
      .filter(([key]) => key.startsWith(keyOf("")))
      .map(([, text]) => JSON.parse(text));
  return withStorage(read) ?? [];
}

async function syncWithApp() {
  if (unsaved.size) {
    $("saved").textContent = "Not saved yet.";
    lateTimer ??= setTimeout(() => sayFailure(NO_ANSWER), LATE_MS);
  }
  if (isSending) return;
  isSending = true;
  const sent = [...unsaved.values()];
  const request = { content: sent, query: { reader: readerName() }, seconds: 10 };
  const reply = await ask("actions", request).catch(({ message }) => sayFailure(message));
  isSending = false;
  clearTimeout(lateTimer);
  lateTimer = undefined;
  if (!reply) return;
  for (const { id } of sent) {
    unsaved.delete(id);
    withStorage(() => localStorage.removeItem(keyOf(id)));
  }
  takeReply(reply);
  if (unsaved.size) await syncWithApp();
  else $("saved").textContent = "Saved in the result folder.";
}

let hasFailed = false;

function sayFailure(cause) {
  const waiting = "Your last decisions are not saved yet, and wait in this browser.";
  hasFailed = true;
  sayTrouble("app", cause);
  sayTrouble("saving", unsaved.size ? waiting : "");
}

function takeReply(reply) {
  const isOutdated = data.readings && reply.blind_actions !== data.blindActions;
  const closed = isOutdated ? READERS_WENT_ON : reply.why_closed;
  const isNews = hasFailed || closed !== whyClosed;
  [whyClosed, hasFailed] = [closed, false];
  sayTrouble("app", "");
  sayTrouble("saving", "");
  sayTrouble("closed", whyClosed);
  sayTrouble("notes", reply.notes.join(" "));
  adopt(reply.actions);
  if (isNews) onChange();
}
