// What page/content.py put into the page.

export const data = JSON.parse(document.getElementById("data").textContent);

/** @type {(id: string) => any} */
export const $ = (id) => document.getElementById(id);

// A browser may forbid storage, or have none left. Then this gives undefined.
export function withStorage(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}
