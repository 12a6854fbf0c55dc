// Draws one panel of a chart as SVG. Text is set only through textContent, never parsed as HTML.
const MARGIN = { left: 58, right: 14, top: 8, bottom: 42 };
const SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹";

function appendElement(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent.namespaceURI.endsWith("svg");
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const parseNumbers = (text) => text && text.trim().split(" ").map(Number);
const isDrawable = (axis, value) => Number.isFinite(value) && (!axis.log || value > 0);

function formatNumber(value, digits = 3) {
  const magnitude = Math.abs(value);
  if (magnitude && (magnitude < 1e-4 || magnitude >= 1e15)) return Number(value.toPrecision(digits)).toExponential();
  const power = magnitude >= 1000 ? Math.floor(Math.log10(magnitude) / 3) : 0;
  return Number((value / 1000 ** power).toPrecision(digits)) + ["", "k", "M", "G", "T"][power];
}

// Returns the limits that the axis specifies. With `shouldRefit`, as when curves are hidden, they shrink to fit
// `values`.
function computeLimits(axis, values, shouldRefit) {
  const specifiedLimits = parseNumbers(axis.limits);
  values = values.filter((value) => isDrawable(axis, value));
  if (specifiedLimits && !(shouldRefit && values.length)) return specifiedLimits;
  if (!values.length) return [1, 10];
  const transform = axis.log ? Math.log : Number;
  const invert = axis.log ? Math.exp : Number;
  const low = transform(values.reduce((a, b) => Math.min(a, b)));
  const high = transform(values.reduce((a, b) => Math.max(a, b)));
  const padding = 0.06 * (high - low || Math.abs(high) || 1);
  const fitted = [invert(low - padding), invert(high + padding)];
  const clamped = specifiedLimits
    ? [Math.max(specifiedLimits[0], fitted[0]), Math.min(specifiedLimits[1], fitted[1])]
    : fitted;
  return clamped[0] < clamped[1] ? clamped : specifiedLimits;
}

function computeTicks(axis, [low, high], maxCount) {
  if (axis.ticks) return axis.ticks;
  const ticks = [];
  if (axis.log && high / low >= 5) {
    const first = Math.floor(Math.log10(low));
    const last = Math.ceil(Math.log10(high));
    const isWide = high / low >= 100;
    const stride = Math.ceil((last - first) / (maxCount + 2));
    for (let power = first; power <= last; power++) {
      const powerLabel = "10" + [...String(power)].map((digit) => SUPERSCRIPT_DIGITS[digit] ?? "⁻").join("");
      if (!isWide)
        ticks.push(...[1, 2, 5].map((factor) => [factor * 10 ** power, formatNumber(factor * 10 ** power)]));
      else if (power % stride === 0) ticks.push([10 ** power, powerLabel]);
    }
  } else {
    const rawStep = (high - low) / maxCount;
    const unit = 10 ** Math.floor(Math.log10(rawStep));
    const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rawStep * 0.999);
    for (let index = 0; index <= maxCount + 1; index++) {
      const value = (Math.ceil(low / step) + index) * step;
      ticks.push([value, formatNumber(value, 7)]);
    }
  }
  return ticks.filter(([value]) => value >= low && value <= high + 1e-9 * Math.abs(high));
}

function createScale(axis, [low, high], from, to) {
  const transform = axis.log ? Math.log : Number;
  const toPixel = (value) =>
    from + ((to - from) * (transform(value) - transform(low))) / (transform(high) - transform(low));
  return (value) => Math.max(-1e4, Math.min(1e4, toPixel(value)));
}

// The group's content is drawn in currentColor, which page.css derives from the series' colour for each theme.
function appendColourGroup(parent, series) {
  return appendElement(parent, "g", { class: "series-colour", style: `--series: ${series.colour}` });
}

function drawLine(parent, series, path) {
  const dashes = series.dashes.map((length) => 1.7 * length).join(" ");
  appendElement(parent, "path", {
    d: path,
    fill: "none",
    stroke: "currentColor",
    "stroke-width": 1.7,
    "stroke-dasharray": dashes,
  });
}

function drawMarker(parent, series, x, y) {
  const marker = appendElement(parent, "path", {
    d: series.marker,
    transform: `translate(${x} ${y})`,
    fill: series.reference ? "none" : "currentColor",
    stroke: "currentColor",
  });
  if (!series.reference && !series.filled) marker.classList.add("hollow");
}

// Draws the line and the marker that identify a series in the legend and the readout.
function drawSample(parent, series, width) {
  const svg = appendElement(parent, "svg", { viewBox: `0 0 ${width} 14`, width, height: 14 });
  const group = appendColourGroup(svg, series);
  if (series.joined) drawLine(group, series, `M0 7H${width}`);
  drawMarker(group, series, width / 2, 7);
}

function drawSeries(parent, panel, series, seriesIndex, seriesCount, toX, toY) {
  const group = appendColourGroup(parent, series);
  group.classList.add("series");
  group.dataset.label = series.label;
  const pointIndices = series.x
    .map((_, index) => index)
    .filter((index) => isDrawable(panel.x, series.x[index]) && isDrawable(panel.y, series.y[index]));
  const formatPoint = (index, values) => `${toX(series.x[index]).toFixed(1)} ${toY(values[index]).toFixed(1)}`;
  const bandIndices = series.low
    ? pointIndices.filter((index) => isDrawable(panel.y, series.low[index]) && isDrawable(panel.y, series.high[index]))
    : [];
  if (bandIndices.length && series.joined) {
    const outline = [
      ...bandIndices.map((index) => formatPoint(index, series.high)),
      ...bandIndices.reverse().map((index) => formatPoint(index, series.low)),
    ];
    appendElement(group, "path", {
      d: `M${outline.join("L")}Z`,
      fill: "currentColor",
      opacity: seriesCount > 8 ? 0.05 : 0.13,
    });
  } else if (bandIndices.length) {
    const bars = bandIndices.map((index) => `M${formatPoint(index, series.low)}L${formatPoint(index, series.high)}`);
    appendElement(group, "path", { d: bars.join(""), stroke: "currentColor", opacity: 0.5 });
  }
  if (series.joined) {
    const segments = pointIndices.map((index, n) =>
      (pointIndices[n - 1] === index - 1 ? "L" : "M") + formatPoint(index, series.y));
    drawLine(group, series, segments.join(""));
  }
  if (series.reference) {
    for (const [x, y] of series.reference) drawMarker(group, series, toX(x), toY(y));
    return;
  }
  // Each series has its own offset, so that the markers of coinciding curves are all visible.
  const left = toX(series.x[pointIndices[0]]);
  const right = toX(series.x[pointIndices.at(-1)]);
  const markerPositions = [0, 1, 2, 3].map((n) =>
    left + ((right - left) * (n + (seriesIndex + 0.5) / seriesCount)) / 4);
  const markerIndices = series.marksEveryPoint
    ? pointIndices
    : markerPositions.map((position) => pointIndices.find((index) => toX(series.x[index]) >= position));
  for (const index of new Set(markerIndices)) {
    if (index === undefined) continue;
    const x = toX(series.x[index]);
    const y = toY(series.y[index]);
    drawMarker(group, series, x, y);
    if (series.notes[index]) {
      appendElement(group, "text", { x: x - 4, y: y + 14, "text-anchor": "end", class: "note" }, series.notes[index]);
    }
  }
}

// Draws the series into a frame that clips them.
function drawClipped(svg, frame, panel, visibleSeries, toX, toY) {
  const plot = appendElement(svg, "svg", { ...frame, viewBox: Object.values(frame).join(" ") });
  for (const series of [...visibleSeries].reverse()) {
    drawSeries(plot, panel, series, visibleSeries.indexOf(series), visibleSeries.length, toX, toY);
  }
}

function drawInset(svg, panelFrame, inset, visibleSeries) {
  const [left, bottom, width, height] = inset.bounds;
  const frame = {
    x: panelFrame.x + left * panelFrame.width,
    y: panelFrame.y + (1 - bottom - height) * panelFrame.height,
    width: width * panelFrame.width,
    height: height * panelFrame.height,
  };
  const toX = createScale(inset.x, parseNumbers(inset.x.limits), frame.x, frame.x + frame.width);
  const toY = createScale(inset.y, parseNumbers(inset.y.limits), frame.y + frame.height, frame.y);
  const group = appendElement(svg, "g", { class: "inset" });
  appendElement(group, "rect", frame);
  drawClipped(group, frame, inset, visibleSeries, toX, toY);
  for (const [value, text] of inset.x.ticks) {
    appendElement(group, "text", { x: toX(value), y: frame.y + frame.height + 13, "text-anchor": "middle" }, text);
  }
  for (const [value, text] of inset.y.ticks) {
    appendElement(group, "text", { x: frame.x - 4, y: toY(value) + 4, "text-anchor": "end" }, text);
  }
}

// Replaces the content of `svg`, whose size in pixels is `width` by `height`. Returns the geometry of the plot area.
function drawPanel(svg, panel, visibleSeries, width, height) {
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const xLimits = computeLimits(panel.x, visibleSeries.flatMap((series) => series.x), false);
  const yValues = visibleSeries.flatMap((series) => [...series.y, ...(series.low || []), ...(series.high || [])]);
  const yLimits = computeLimits(panel.y, yValues, visibleSeries.length < panel.series.length);
  const yTicks = computeTicks(panel.y, yLimits, 6);
  const maxTickLength = Math.max(0, ...yTicks.map(([, text]) => text.length));
  const left = Math.max(MARGIN.left, 24 + 8 * maxTickLength);
  const right = width - MARGIN.right;
  const top = MARGIN.top;
  const bottom = height - MARGIN.bottom;
  const toX = createScale(panel.x, xLimits, left, right);
  const toY = createScale(panel.y, yLimits, bottom, top);
  for (const [value, text] of computeTicks(panel.x, xLimits, Math.max(4, Math.floor(width / 90)))) {
    appendElement(svg, "path", { d: `M${toX(value)} ${top}V${bottom}`, class: "grid" });
    appendElement(svg, "text", { x: toX(value), y: bottom + 16, "text-anchor": "middle" }, text);
  }
  for (const [value, text] of yTicks) {
    appendElement(svg, "path", { d: `M${left} ${toY(value)}H${right}`, class: "grid" });
    appendElement(svg, "text", { x: left - 5, y: toY(value) + 4, "text-anchor": "end" }, text);
  }
  appendElement(svg, "text", { x: (left + right) / 2, y: height - 7, "text-anchor": "middle" }, panel.x.label);
  appendElement(svg, "text", {
    transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`,
    "text-anchor": "middle",
  }, panel.y.label);
  const frame = { x: left, y: top, width: right - left, height: bottom - top };
  drawClipped(svg, frame, panel, visibleSeries, toX, toY);
  if (panel.inset) drawInset(svg, frame, panel.inset, visibleSeries);
  appendElement(svg, "path", { d: `M${left} ${top}V${bottom}H${right}`, class: "axis" });
  return { toX, xLimits, left, right, top, bottom };
}
