// What the page tells the reader besides the answer.

import { $ } from "./data.js";

const troubles = new Map();

// It stays until its topic gets an empty text.
export function sayTrouble(topic, text) {
  troubles.set(topic, text);
  const all = [...new Set(troubles.values())].filter(Boolean).join(" ");
  Object.assign($("trouble"), { textContent: all, hidden: !all });
}

// It stays until the next action.
export function tell(text) {
  $("told").textContent = text;
}
