// The card of the epithelium's measures. Python writes it; in the app it follows the decisions.

import { $, data } from "./data.js";
import { actions } from "./saving.js";
import { ask } from "./server.js";
import { showLayer, viewer } from "./slide.js";
import { onRedraw } from "./turns.js";

const WAIT_MS = 600; // The count comes first.
let [measured, timer] = [actions, 0];

async function refresh() {
  const asked = actions;
  const card = await ask("histology", { content: asked }).catch(() => null);
  if (card === null || asked !== actions) return;
  $("measures").innerHTML = card;
  measured = asked;
  followActions();
}

function followActions() {
  $("outdated").hidden = measured === actions;
  clearTimeout(timer);
  if (data.app && measured !== actions) timer = setTimeout(refresh, WAIT_MS);
}

export function startHistology() {
  if (!$("histology")) return;
  onRedraw(followActions);
  $("histology").onclick = ({ target: { dataset } }) => {
    if (!dataset.bounds && !("density" in dataset)) return;
    if (dataset.bounds) {
      const [left, top, right, bottom] = JSON.parse(dataset.bounds);
      viewer.showPlace([left, top, right - left, bottom - top]);
    } else {
      showLayer("");
      viewer.showWhole();
    }
    $("stage").scrollIntoView({ block: "nearest" });
  };
}
