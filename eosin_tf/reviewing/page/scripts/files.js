// The buttons that download and load decisions.

import { $, data } from "./data.js";
import { sayTrouble } from "./messages.js";
import { actionsInFile, asGeoJson } from "./review_file.js";
import { actions, addActions } from "./saving.js";

function download() {
  const content = JSON.stringify(asGeoJson(actions, data));
  Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(new Blob([content], { type: "application/geo+json" })),
    download: `${data.name}.review.geojson`,
  }).click();
}

async function load() {
  const refusals = [];
  for (const file of [...$("file").files])
    await actionsInFile(file, data).then(addActions, ({ message }) => refusals.push(message));
  sayTrouble("loading", refusals.join(" "));
  $("file").value = "";
}

export function startFiles() {
  $("download").onclick = download;
  $("load").onclick = () => $("file").click();
  $("file").onchange = load;
}
