// Hides the rows of the index that do not match.

const rows = [...document.querySelector("tbody").rows];
const [filter, needy] = document.querySelectorAll("input");
const shown = document.getElementById("shown");
filter.oninput = needy.onchange = () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    row.hidden =
      (needy.checked && !row.dataset.need) || !words.every((word) => text.includes(word));
  }
  shown.textContent = `${rows.filter((row) => !row.hidden).length} shown`;
};
