// Each input waits its turn, so that none acts on an old answer, and then the page is redrawn.

import { data } from "./data.js";
import { answer, current, updateAnswer } from "./fields.js";
import { sayTrouble } from "./messages.js";
import { actions } from "./saving.js";

export let inputAt = 0; // When the input that has its turn was given.
let turn = Promise.resolve();

export function inTurn(step) {
  const givenAt = performance.now();
  turn = turn
    .then(async () => {
      inputAt = givenAt;
      if (!(await recount())) return;
      await step();
      await recount();
    })
    .catch(reportError);
  return turn;
}

// Says whether the answer is up to date.
export async function recount() {
  const before = answer;
  try {
    await updateAnswer(actions);
  } catch (error) {
    if (!data.app) throw error;
    sayTrouble("counting", error.message);
    sayTrouble("deciding", "Meanwhile nothing more can be decided.");
    return false;
  }
  sayTrouble("counting", "");
  sayTrouble("deciding", "");
  if (answer !== before) redraw();
  return true;
}

// ---- Redrawing waits while a button is pressed. Replacing or moving it would lose the click.

const painters = [];
let [isPressed, isDue] = [false, false];

export const onRedraw = (paint) => painters.push(paint);

export function redraw() {
  isDue = isPressed;
  if (current && !isPressed) for (const paint of painters) paint();
}

addEventListener("pointerdown", ({ target }) => {
  isPressed = target instanceof Element && Boolean(target.closest("button:enabled"));
});
addEventListener("click", () => (isPressed = false), true);
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"])
  addEventListener(type, () =>
    setTimeout(() => {
      isPressed = false;
      if (isDue) redraw();
    }),
  );
