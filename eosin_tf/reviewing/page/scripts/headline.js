// The answer at the top of the page, at the threshold that the reader has chosen.

import { $, data, withStorage } from "./data.js";
import { element } from "./drawing.js";
import { epitheliumMm2 } from "./epithelium.js";
import { answer, canShow, current, decisions, fields, hasReadField } from "./fields.js";
import { hasTissue, hasUndecided, isConfirmed } from "./fields.js";
import { distance } from "./geometry.js";
import { whyClosed } from "./saving.js";
import { onRedraw, redraw } from "./turns.js";
import { otherStatus, percent, range, statusOf } from "./wording.js";

const KEY = "eosin_tf threshold";
const { thresholds } = data.rules;

const chosen = () => thresholds[$("threshold")?.selectedIndex] ?? thresholds[0];
export const isSettled = () => Boolean(answer.thresholds[chosen().least]?.settled);

function drawFigures() {
  const { least, isRemission } = chosen();
  const chance = answer.thresholds[least]?.chance;
  const ownCount = hasTissue() ? answer.most_accepted : null;
  const texts = {
    count: data.showsOwnCount ? ownCount : answer.peak?.count,
    interval: answer.peak && range(answer.peak),
    chance: chance && percent(isRemission ? 1 - chance : chance),
    epithelium: $("epithelium") && `${Number(epitheliumMm2(decisions.areas).toPrecision(2))} mm²`,
  };
  for (const [id, text] of Object.entries(texts)) if ($(id)) $(id).textContent = text ?? "–";
}

// Whether the page can show what has to be read next.
function canGoOn() {
  const centre = answer.unread_peak;
  const isNext = (field) => (centre ? distance(field.centre, centre) < 1 : hasUndecided(field));
  return data.app?.has_slide || fields.some((field) => canShow(field) && isNext(field));
}

function drawStatus() {
  const state = {
    isConfirmed: isConfirmed(current),
    hasReadField: hasReadField(),
    canGoOn: canGoOn(),
  };
  const others = thresholds.filter((threshold) => threshold !== chosen());
  const hasOthers = data.hasFields && hasTissue() && !data.outcome;
  $("status").textContent = data.outcome?.words ?? statusOf(answer, chosen(), data, state);
  $("status").classList.toggle("settled", data.outcome?.isSettled ?? isSettled());
  $("others").textContent = hasOthers
    ? others.map((one) => otherStatus(answer, one)).join(" ")
    : "";
  document.body.classList.toggle("closed", Boolean(whyClosed));
}

export function startHeadline() {
  onRedraw(drawFigures);
  onRedraw(drawStatus);
  // The gallery and the viewer take what the answer leaves of the window.
  new ResizeObserver(() => {
    const above = document.querySelector("header").offsetHeight + $("answer").offsetHeight + 24;
    document.body.style.setProperty("--above", `${above}px`);
  }).observe($("answer"));
  if (!$("threshold")) return;
  const kept = withStorage(() => localStorage.getItem(KEY));
  for (const { least, isRemission, high, low } of thresholds) {
    const option = { value: least, textContent: isRemission ? low : high };
    element($("threshold"), "option", { ...option, selected: String(least) === kept });
  }
  $("threshold").onchange = () => {
    withStorage(() => localStorage.setItem(KEY, $("threshold").value));
    redraw();
  };
}
