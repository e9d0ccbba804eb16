// A third click puts the rows back: a sequence or a tree means something only in its own order.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  body.givenOrder ??= [...body.rows];
  const isNumber = heading.classList.contains("number");
  const turns = isNumber ? ["descending", "ascending"] : ["ascending", "descending"];
  const turn = turns[turns.indexOf(heading.ariaSort) + 1] ?? null;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = turn;
  const keyed = body.givenOrder.map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, isBlank: !cell.textContent, key: isNumber ? Number(cell.dataset.value) : cell.textContent };
  });
  const way = turn === "descending" ? -1 : 1;
  if (turn) keyed.sort((a, b) => a.isBlank - b.isBlank || ((a.key > b.key) - (a.key < b.key)) * way);
  body.append(...keyed.map(({ row }) => row));
  heading.closest("section").querySelector(".unsort").hidden = !turn;
}

for (const button of document.querySelectorAll(".unsort")) {
  button.onclick = () => {
    const heading = button.closest("section").querySelector("th[aria-sort]");
    while (heading.ariaSort) sortBy(heading);
  };
}

for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);

for (const search of document.querySelectorAll("input")) {
  search.oninput = () => {
    for (const row of search.closest("section").querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(search.value.toLowerCase());
    }
  };
}

let drawnWidth;

function drawFigures() {
  drawnWidth = innerWidth;
  // A finger on a chart is there to scroll the page.
  const isTouched = innerWidth < NARROW || matchMedia("(pointer: coarse)").matches;
  for (const element of document.querySelectorAll(".figure")) {
    const figure = JSON.parse(element.dataset.figure);
    if (isTouched) figure.layout.dragmode = false;
    drawThemed(Plotly, element, figure, isTouched ? { displayModeBar: false, doubleClick: false } : {});
  }
}
drawFigures();
// A phone's address bar changes the height during every scroll.
addEventListener("resize", () => innerWidth !== drawnWidth && drawFigures());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawFigures);
