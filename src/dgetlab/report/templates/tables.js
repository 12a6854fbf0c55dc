// Keeps wide tables readable: pins their row names, and labels the cells of those that page.css stacks.
const MAX_PINNED_FRACTION = 0.65; // of the visible width

// Pins the leading th cells of each row, or else its first cell, while the table is wider than `scroller`.
function pinRowNames(scroller) {
  const table = scroller.querySelector("table");
  const firstCells = [...(table.tBodies[0]?.rows[0]?.cells ?? [])];
  const nameCount = Math.max(1, firstCells.findIndex((cell) => cell.tagName === "TD"));
  const offsets = [];
  let pinnedWidth = 0;
  if (scroller.scrollWidth > scroller.clientWidth) {
    for (const cell of firstCells.slice(0, nameCount)) {
      const { width } = cell.getBoundingClientRect();
      if (offsets.length && pinnedWidth + width > MAX_PINNED_FRACTION * scroller.clientWidth) break;
      offsets.push(pinnedWidth);
      pinnedWidth += width;
    }
  }
  scroller.style.scrollPaddingLeft = `${pinnedWidth}px`;
  for (const row of table.rows) {
    [...row.cells].slice(0, nameCount).forEach((cell, index) => {
      cell.classList.toggle("pinned", index < offsets.length);
      cell.classList.toggle("last-pinned", index === offsets.length - 1);
      cell.style.left = `${offsets[index] ?? 0}px`;
    });
  }
}

// Sets each cell's data-label to the name of its column, without the notes in <small>.
function labelCells(table) {
  const columnNames = [...table.tHead.rows[0].cells].map((header) => {
    const nameNodes = [...header.childNodes].filter((node) => node.nodeName !== "SMALL");
    return nameNodes.map((node) => node.textContent).join("").trim();
  });
  for (const cell of table.querySelectorAll("tbody :is(th, td)")) {
    // A verdict's link fills its cell, so the label becomes part of the link.
    const labelled = cell.querySelector(".verdicts td > a") ?? cell;
    if (columnNames[cell.cellIndex]) labelled.dataset.label = columnNames[cell.cellIndex];
  }
}

document.querySelectorAll("table:is(.verdicts, .stacked):has(thead)").forEach(labelCells);
const scrollers = [...document.querySelectorAll(".scroll:has(table)")];
const scrollerObserver = new ResizeObserver((entries) => entries.forEach((entry) => pinRowNames(entry.target)));
for (const scroller of scrollers) scrollerObserver.observe(scroller);
