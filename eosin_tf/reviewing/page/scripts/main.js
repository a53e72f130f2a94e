// Starts the page. Keys and clicks become actions, and every action redraws the answer.

import { fullestField, startAdjudication } from "./adjudication.js";
import { data } from "./data.js";
import { startDeciding } from "./deciding.js";
import { answer, current, decisions, describe, fields, points } from "./fields.js";
import { startFiles } from "./files.js";
import { startHeadline } from "./headline.js";
import { startHistology } from "./histology.js";
import { startHistory } from "./history.js";
import { startKeys } from "./keys.js";
import { open, openPeak, startNavigation } from "./navigation.js";
import { startPaging } from "./paging.js";
import { startReader } from "./reader.js";
import { startSaving } from "./saving.js";
import { printout, setPane, startSlide } from "./slide.js";
import { inTurn, redraw } from "./turns.js";

fields.push(...data.fields.map(({ centre }) => ({ centre })));
inTurn(() => {}); // The app counts while the pictures load.
await Promise.all(data.fields.map(({ pane }, number) => setPane(fields[number], pane)));

startReader();
startHeadline();
startNavigation();
startPaging();
startSlide();
startDeciding();
startHistory();
startHistology();
startKeys();
if (!data.hidesModel) startFiles();
if (data.readings) startAdjudication();
addEventListener("beforeprint", () => printout.refresh(fields, points, decisions, describe));

// If the app did not answer at first, the first field opens once it does.
function show() {
  if (current) return redraw();
  return data.readings ? open(fullestField()) : openPeak();
}
startSaving(() => inTurn(show));
await inTurn(show);

Object.assign(window, { lastAnswer: () => inTurn(() => {}).then(() => answer) }); // For tests.
document.body.dataset.ready = "true";
