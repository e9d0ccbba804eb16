function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const isNumber = heading.classList.contains("number");
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : isNumber;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, isBlank: !cell.textContent, key: isNumber ? Number(cell.dataset.value) : cell.textContent };
  });
  keyed.sort((a, b) => a.isBlank - b.isBlank || ((a.key > b.key) - (a.key < b.key)) * (descending ? -1 : 1));
  body.append(...keyed.map(({ row }) => row));
}

for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);

for (const search of document.querySelectorAll("input")) {
  search.oninput = () => {
    for (const row of search.parentNode.querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(search.value.toLowerCase());
    }
  };
}

function drawFigures() {
  for (const element of document.querySelectorAll(".figure")) drawThemed(Plotly, element, JSON.parse(element.dataset.figure));
}
drawFigures();
addEventListener("resize", drawFigures);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawFigures);
