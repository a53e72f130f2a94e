// Where actions are kept: in the result folder through the app, or else in this browser.

import { mergeActions, newId } from "./decisions.js";
import { post } from "./server.js";

export function makeLog(data, { onChange, onSaved }) {
  // The key names the image and not the result, so decisions outlive a rerun.
  const key = `eosin_tf review ${data.blankReview.input_hash}`;
  let actions = data.review.actions;
  let unsent = [];

  function adopt(others) {
    const merged = mergeActions(actions, others);
    const isNew =
      merged.length !== actions.length || merged.some(({ id }, n) => id !== actions[n].id);
    actions = merged;
    if (isNew) onChange();
  }

  function syncWithBrowser() {
    try {
      adopt(JSON.parse(localStorage.getItem(key)) ?? []);
      if (unsent.length) localStorage.setItem(key, JSON.stringify(actions));
      unsent = [];
      onSaved(true);
    } catch {
      onSaved(false); // A browser may forbid storage, or have none left.
    }
  }

  async function syncWithApp() {
    const sent = [...unsent];
    try {
      adopt(await post("actions", sent, data));
      unsent = unsent.filter((action) => !sent.includes(action));
      onSaved(true);
    } catch {
      onSaved(false);
    }
  }

  const sync = data.app ? syncWithApp : syncWithBrowser;
  addEventListener(data.app ? "focus" : "storage", sync);
  addEventListener("beforeunload", (event) => unsent.length && event.preventDefault());
  if (data.app) setInterval(() => unsent.length && sync(), 3000);

  function add(more) {
    unsent.push(...more);
    adopt(more);
    sync();
  }

  return {
    start: sync,
    add,
    get actions() {
      return actions;
    },
    record(action) {
      // Later than all that it has seen, even if another reader's clock runs ahead.
      const last = actions.length ? Date.parse(actions.at(-1).time) : 0;
      const time = new Date(Math.max(Date.now(), last + 1)).toISOString();
      add([{ id: newId(), time, cells: [], areas: [], undoes: null, ...action }]);
    },
  };
}
