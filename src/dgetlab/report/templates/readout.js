// Shows the values of a panel's curves at the position of the pointer, or at a position chosen with the keyboard.
const READOUT_SAMPLE_WIDTH = 22;
const PAGE_KEY_FRACTION = 0.1; // of the recorded positions

// Lists each curve's recorded point with the least `getDistance(x)`.
function updateReadout(readout, panel, visibleSeries, getDistance) {
  readout.replaceChildren();
  for (const series of visibleSeries) {
    const pointIndices = series.x
      .map((_, index) => index)
      .filter((index) => isDrawable(panel.x, series.x[index]) && Number.isFinite(series.y[index]));
    if (!pointIndices.length) continue;
    const index = pointIndices.reduce((a, b) => (getDistance(series.x[b]) < getDistance(series.x[a]) ? b : a));
    const tick = panel.x.ticks?.find(([value]) => Math.abs(value - series.x[index]) < (series.joined ? 1e-9 : 0.5));
    const position = tick ? tick[1] : formatNumber(series.x[index], 4);
    const line = appendElement(readout, "div");
    drawSample(line, series, READOUT_SAMPLE_WIDTH);
    appendElement(line, "b", {}, series.label);
    appendElement(line, "span", {}, ` ${formatNumber(series.y[index], 5)} at ${position}`);
  }
}

// Returns the distinct x values of `visibleSeries` within `xLimits`, in ascending order.
function listRecordedPositions(visibleSeries, [low, high]) {
  const positions = new Set(visibleSeries.flatMap((series) => series.x));
  return [...positions].filter((value) => value >= low && value <= high).sort((a, b) => a - b);
}

// Binds the event handlers of `svg`. `plotArea` is the result of drawPanel.
function bindReadout(svg, readout, panel, visibleSeries, plotArea) {
  const { toX, xLimits, left, right, top, bottom } = plotArea;
  const dataSeries = visibleSeries.filter(({ label, marker }) => label && marker);
  const cursor = appendElement(svg, "path", { class: "cursor" });
  let positionIndex = 0;

  function showReadout(x) {
    cursor.setAttribute("d", `M${Math.max(left, Math.min(right, x))} ${top}V${bottom}`);
    updateReadout(readout, panel, dataSeries, (value) => Math.abs(toX(value) - x));
    readout.classList.toggle("left", x > (left + right) / 2);
  }

  function hideReadout() {
    readout.replaceChildren();
    cursor.removeAttribute("d");
  }

  function moveReadout(offset, positions) {
    positionIndex = Math.max(0, Math.min(positions.length - 1, positionIndex + offset));
    if (positions.length) showReadout(toX(positions[positionIndex]));
  }

  svg.onpointermove = svg.onpointerdown = (event) => {
    showReadout(new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse()).x);
  };
  svg.onpointerleave = (event) => {
    if (event.pointerType !== "touch") hideReadout();
  };
  svg.onfocus = () => {
    if (svg.matches(":focus-visible")) moveReadout(0, listRecordedPositions(dataSeries, xLimits));
  };
  svg.onblur = hideReadout;
  svg.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // Alt+Left is the browser's Back
    if (event.key === "Escape") hideReadout();
    const positions = listRecordedPositions(dataSeries, xLimits);
    const pageSize = Math.ceil(PAGE_KEY_FRACTION * positions.length);
    const offsets = { ArrowLeft: -1, ArrowRight: 1, PageUp: -pageSize, PageDown: pageSize, Home: -Infinity, End: Infinity };
    if (!(event.key in offsets)) return;
    event.preventDefault();
    moveReadout(offsets[event.key], positions);
  };
  hideReadout();
}
