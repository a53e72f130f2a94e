// A figure's link shows just the patients or slides behind it: the rows that have all its tags.

/** @param {Element} section @param {string[]} tags @param {string} title */
function showOnly(section, tags, title) {
  const rows = [...section.querySelector("tbody").rows];
  for (const row of rows) {
    const own = row.dataset.tags.split(" ");
    row.hidden = !tags.every((tag) => own.includes(tag));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  const line = section.querySelector(".chosen");
  line.toggleAttribute("hidden", !tags.length);
  line.querySelector("span").textContent = `${title}: ${shown} of ${rows.length} rows.`;
}

document.addEventListener("click", ({ target }) => {
  const link = target instanceof Element && target.closest("a[data-only]");
  if (!(link instanceof HTMLAnchorElement)) return;
  const tags = link.dataset.only.split(" ").filter(Boolean);
  showOnly(document.querySelector(link.hash), tags, link.title);
});
