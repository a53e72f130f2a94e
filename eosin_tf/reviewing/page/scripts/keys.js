// Each key clicks a control.

import { setTool } from "./slide.js";

const CONTROLS = {
  a: "#accept",
  e: "#mark-all",
  n: "#next",
  x: "#exclude",
  f: "#exclude-fragment",
  u: "#undo",
  o: "#outlines",
  0: "#fit",
  w: "#whole",
  m: "[data-tool=add]",
  p: "[data-tool=place]",
  "+": "#zoom-in",
  "=": "#zoom-in",
  "-": "#zoom-out",
  arrowleft: "#back",
  arrowright: "#on",
};

export function startKeys() {
  addEventListener("keydown", (event) => {
    const isTyping = document.activeElement.matches("[type=text]");
    if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
    if (event.key === "Escape") setTool(undefined);
    const selector = CONTROLS[event.key.toLowerCase()];
    if (!selector) return;
    event.preventDefault(); // A dropdown that has the focus would take it as a choice.
    if (event.repeat && !selector.startsWith("#zoom")) return;
    const control = document.querySelector(`:is(button, input)${selector}`);
    if (control instanceof HTMLElement) control.click();
  });
}
