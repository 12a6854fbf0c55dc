// Mounts each figure.chart from the JSON inside it, and lets charts and pictures be enlarged.
const LEGEND_SAMPLE_WIDTH = 36;
// In print, a row of panels is drawn in this width and scaled to the paper, which gives 7.5pt labels on A4.
const PRINT_WIDTH = 820;
const PRINT_PANEL_HEIGHT = 215;
const PRINT_SINGLE_PANEL_HEIGHT = 290;
let isPrinting = false;

function getPanelSize(svg, columnCount) {
  if (isPrinting) {
    const figureWidth = svg.closest(".evidence") ? PRINT_WIDTH / 2 : PRINT_WIDTH; // .evidence has two columns
    return [figureWidth / columnCount, columnCount > 1 ? PRINT_PANEL_HEIGHT : PRINT_SINGLE_PANEL_HEIGHT];
  }
  const { width, height } = svg.getBoundingClientRect();
  return [Math.round(width), Math.round(height)];
}

// Appends an empty panel of its final size. Returns the function that draws it, unless it is up to date.
function mountPanel(grid, panel, hiddenLabels, columnCount) {
  const box = appendElement(grid, "div", { class: "panel" });
  appendElement(box, "div", { class: "panel-title" }, panel.title);
  const description = `${panel.title} ${panel.y.label} against ${panel.x.label}. The arrow keys read off its values.`;
  const svg = appendElement(box, "svg", { role: "application", tabindex: 0, "aria-label": description.trim() });
  const readout = appendElement(box, "div", { class: "readout", role: "status" });
  let drawnKey;
  const draw = () => {
    const [width, height] = getPanelSize(svg, columnCount);
    const key = JSON.stringify([width, height, ...hiddenLabels]);
    if (!width || key === drawnKey) return;
    drawnKey = key;
    const visibleSeries = panel.series.filter((series) => !hiddenLabels.has(series.label));
    bindReadout(svg, readout, panel, visibleSeries, drawPanel(svg, panel, visibleSeries, width, height));
  };
  // The Tab key can reach a panel before it is scrolled into view. The handler of bindReadout runs after this one.
  box.addEventListener("focus", draw, { capture: true });
  return draw;
}

// Inserts a copy of `legend` before each row of panels but the first, so that every printed row has one below it.
function repeatLegend(grid, legend, columnCount) {
  grid.querySelectorAll(".panel").forEach((box, index) => {
    if (index && index % columnCount === 0) box.before(legend.cloneNode(true));
  });
}

// Appends the panels and the legend to `container`. Returns the function that draws them.
function mountChart(container, chart, hiddenLabels) {
  const columnCount = Number(getComputedStyle(container).getPropertyValue("--columns")) || 1;
  const grid = appendElement(container, "div", { class: "panels" });
  const panelCallbacks = chart.panels.map((panel) => mountPanel(grid, panel, hiddenLabels, columnCount));
  const legend = appendElement(container, "div", { class: "legend" });
  const draw = () => {
    for (const drawPanelIfOutdated of panelCallbacks) drawPanelIfOutdated();
    for (const button of legend.children) button.ariaPressed = !hiddenLabels.has(button.textContent);
    for (const copy of grid.querySelectorAll(".legend")) copy.remove();
    if (isPrinting) repeatLegend(grid, legend, columnCount);
  };
  const entries = new Map(chart.panels.flatMap((panel) => panel.series).map((series) => [series.label, series]));
  entries.delete("");
  for (const [label, series] of entries) {
    const button = appendElement(legend, "button", { type: "button", title: "Hide or show this curve" });
    drawSample(button, series, LEGEND_SAMPLE_WIDTH);
    appendElement(button, "span", {}, label);
    button.onclick = () => {
      if (!hiddenLabels.delete(label)) hiddenLabels.add(label);
      draw();
    };
  }
  return draw;
}

// Opens a dialog with the notes, warnings and caption of `figure`. Returns the container for its drawing.
function openDialog(figure, title) {
  const dialog = appendElement(document.body, "dialog", { "aria-label": title });
  appendElement(dialog, "button", { type: "button", class: "close" }, "Close").onclick = () => dialog.close();
  appendElement(dialog, "p", { class: "figure-title" }, title);
  for (const note of figure.querySelectorAll(":scope > :is(.small, .caveat, .warning)")) dialog.append(note.cloneNode(true));
  const container = appendElement(dialog, "div");
  dialog.append(figure.querySelector("figcaption").cloneNode(true));
  dialog.querySelector(".enlarge").remove();
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("click", (event) => event.target.closest("a") && dialog.close());
  dialog.showModal();
  return container;
}

function parseChart(figure) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  for (const series of chart.panels.flatMap((panel) => panel.series)) {
    for (const key of ["x", "y", "low", "high"]) series[key] = series[key] === "" ? [] : parseNumbers(series[key]);
  }
  return chart;
}

// A chart is drawn when it comes near the viewport. These are the functions that draw, by the chart's container.
const drawCallbacks = new Map();
const visibilityObserver = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawCallbacks.get(entry.target)?.()),
  { rootMargin: "600px" },
);

function redrawVisibleCharts() {
  visibilityObserver.disconnect();
  for (const container of drawCallbacks.keys()) visibilityObserver.observe(container);
}

for (const figure of document.querySelectorAll("figure.chart")) {
  const chart = parseChart(figure);
  const hiddenLabels = new Set();
  const container = figure.querySelector(".drawing");
  drawCallbacks.set(container, mountChart(container, chart, hiddenLabels));
  figure.querySelector(".enlarge").onclick = () => {
    const dialogContainer = openDialog(figure, chart.title);
    const draw = mountChart(dialogContainer, chart, hiddenLabels);
    draw();
    drawCallbacks.set(dialogContainer, draw);
    dialogContainer.parentElement.addEventListener("close", () => {
      drawCallbacks.delete(dialogContainer);
      redrawVisibleCharts();
    });
  };
}
for (const figure of document.querySelectorAll("figure.picture")) {
  const picture = figure.querySelector("img");
  const frame = appendElement(figure, "div", { class: "picture-frame" });
  picture.replaceWith(frame);
  frame.append(picture);
  figure.querySelector(".enlarge").onclick = () => openDialog(figure, picture.alt).append(frame.cloneNode(true));
}

let detailsOpenedForPrint = [];
addEventListener("beforeprint", () => {
  isPrinting = true;
  detailsOpenedForPrint.push(...document.querySelectorAll("details:not(.code, [open])"));
  for (const details of detailsOpenedForPrint) details.open = true;
  for (const draw of drawCallbacks.values()) draw();
});
addEventListener("afterprint", () => {
  isPrinting = false;
  for (const details of detailsOpenedForPrint) details.open = false;
  detailsOpenedForPrint = [];
  redrawVisibleCharts();
});
addEventListener("resize", redrawVisibleCharts);
redrawVisibleCharts();
