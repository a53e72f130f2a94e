// A click on a column's heading sorts by it. Empty cells go last either way.
const collator = new Intl.Collator(undefined, { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  if (!heading.closest(".sortable")) continue;
  heading.tabIndex = 0;
  heading.onkeydown = (event) => event.key === "Enter" && heading.click();
  heading.onclick = () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const keyed = [...body.rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: cell.dataset.value ?? cell.textContent.trim() };
    });
    keyed.sort((a, b) => {
      if (!a.key || !b.key) return Number(!a.key) - Number(!b.key);
      const gap = Number(a.key) - Number(b.key);
      return sign * (Number.isNaN(gap) ? collator.compare(a.key, b.key) : gap);
    });
    body.append(...keyed.map(({ row }) => row));
  };
}
