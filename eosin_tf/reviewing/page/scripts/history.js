// Taking actions, and taking them back. Undo keeps to those of this tab; the list has everyone's.

import { $, data, withStorage } from "./data.js";
import { element } from "./drawing.js";
import { decisions } from "./fields.js";
import { tell } from "./messages.js";
import { record, whyClosed } from "./saving.js";
import { inTurn, onRedraw, recount } from "./turns.js";
import { describeAction } from "./wording.js";

const OWN_KEY = `eosin_tf own actions ${data.app?.image_id ?? data.blankReview.input_hash}`;
const own = new Set(withStorage(() => JSON.parse(sessionStorage.getItem(OWN_KEY))) ?? []);

// Says whether it was taken and counted.
export async function act(content) {
  if (whyClosed) return false;
  own.add(record(content).id);
  withStorage(() => sessionStorage.setItem(OWN_KEY, JSON.stringify([...own])));
  tell("");
  return recount();
}

const lastOwn = () => decisions.standing.findLast(({ id }) => own.has(id));

async function undo(action) {
  if (!decisions.standing.some(({ id }) => id === action?.id)) return;
  if (await act({ undoes: action.id })) tell(`Undone: ${describeAction(action, data)}.`);
}

function drawHistory() {
  const last = lastOwn();
  $("undo").disabled = !last;
  $("undo").title = last ? `Undo: ${describeAction(last, data)}` : "";
  $("actions").replaceChildren();
  if (!$("all-actions").open) return;
  for (const action of decisions.standing.toReversed()) {
    const row = element($("actions"), "tr");
    const time = new Date(action.time).toLocaleString();
    for (const textContent of [time, action.reader, describeAction(action, data)])
      element(row, "td", { textContent });
    element(element(row, "td"), "button", {
      textContent: "Undo",
      className: "deciding",
      onclick: () => inTurn(() => undo(action)),
    });
  }
}

export function startHistory() {
  $("undo").onclick = () => inTurn(() => undo(lastOwn()));
  $("all-actions").ontoggle = drawHistory;
  onRedraw(drawHistory);
}
