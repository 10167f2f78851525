"use strict";
// Draws one chart from its JSON. Users' text is only ever set as textContent.

function add(parent, tag, attributes = {}, text = null) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== null) node.textContent = text;
  return parent.appendChild(node);
}

function fixed(value, decimals) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const text = decimals > 10 ? value.toPrecision(3) : value.toLocaleString("en", digits);
  return text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

// About n round values between low and high, each with its text.
function ticks(low, high, n) {
  const power = 10 ** Math.floor(Math.log10((high - low) / n));
  const step = power * [1, 2, 5, 10].find((m) => (high - low) / (power * m) <= n * 1.001);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  if (count < 2 && n < 8) return ticks(low, high, n + 1);
  return Array.from({ length: count }, (_, i) => (first + i) * step)
    .map((value) => [value, fixed(value, decimals)]);
}

function padded([low, high], share, least) {
  const pad = high - low > least ? (high - low) * share : Math.max(least, Math.abs(low) * 1e-9);
  return [low - pad, high + pad];
}

function extent(values) {
  const known = values.filter((value) => value !== null);
  return [Math.min(...known), Math.max(...known)];
}

function scale([low, high], from, to) {
  return (value) => from + ((value - low) / (high - low)) * (to - from);
}

// Long names often differ only at the end, so the middle goes.
function fitted(node, width) {
  const letters = [...node.textContent];
  for (let n = Math.min(letters.length, 120); n > 4 && node.getComputedTextLength() > width; n -= 2) {
    const half = Math.floor(n / 2) - 1;
    node.textContent = `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
  }
  return node;
}

// Axes for a numeric feature. Returns where a point of a given height goes.
function curveAxes(svg, chart, width, range) {
  const [height, top, bottom, right] = [270, 24, 228, width - 14];
  const levels = ticks(...range, 6);
  const left = 12 + 7 * Math.max(...levels.map(([, text]) => text.length));
  const span = padded(extent(chart.x), 0.015, 0);
  if (span[0] === span[1]) span.splice(0, 2, -1, 1);
  const [x, y] = [scale(span, left, right), scale(range, bottom, top)];
  svg.setAttribute("height", height);
  const most = Math.max(1, ...(chart.counts ?? []));
  const thick = Math.min(8, (right - left) / chart.x.length);
  chart.counts?.forEach((count, i) => {
    const tall = count ? 1 + (40 * count) / most : 0;
    const box = { x: x(chart.x[i]) - thick / 2, y: bottom - tall, width: thick, height: tall };
    add(svg, "rect", { class: "count", ...box });
  });
  for (const [value, text] of levels) {
    add(svg, "line", { class: "rule", x1: left, x2: right, y1: y(value), y2: y(value) });
    add(svg, "text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, text);
  }
  const worded = [0, chart.x.length - 1].map((i) => [chart.x[i], chart.labels[i]]);
  const marks = chart.worded ? worded : ticks(...span, Math.max(3, Math.floor(width / 75)));
  marks.forEach(([value, text], i) => {
    const near = x(value) + 3.5 * text.length > width ? "end" : "middle";
    const anchor = chart.worded ? ["start", "end"][i] : near;
    add(svg, "text", { x: x(value), y: bottom + 16, "text-anchor": anchor }, text);
  });
  fitted(add(svg, "text", { x: 0, y: 12 }, chart.yName), width);
  const middle = { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" };
  fitted(add(svg, "text", middle, chart.xName), right - left);
  return {
    at: (i, value) => [x(chart.x[i]), y(value)],
    across: (value) => ({ x1: left, x2: right, y1: y(value), y2: y(value) }),
  };
}

// Axes for a category: one level under another, so that long labels can be read.
function levelAxes(svg, chart, width, range) {
  const step = chart.labels.length > 12 ? 19 : 28;
  const [top, right] = [22, width - 16];
  const bottom = top + step * chart.labels.length;
  const y = (i) => top + step * (i + 0.5);
  const names = chart.labels.map((label, i) =>
    fitted(add(svg, "text", { y: y(i) + 4, "text-anchor": "end" }, label), width * 0.42));
  const left = 10 + Math.max(...names.map((name) => name.getComputedTextLength()));
  const x = scale(range, left, right);
  svg.setAttribute("height", bottom + 40);
  const most = Math.max(1, ...(chart.counts ?? []));
  names.forEach((name, i) => {
    name.setAttribute("x", left - 8);
    const long = chart.counts?.[i] ? 1 + (40 * chart.counts[i]) / most : 0;
    add(svg, "line", { class: "rule", x1: left, x2: right, y1: y(i), y2: y(i) });
    add(svg, "rect", { class: "count", x: left, y: y(i) - 4, width: long, height: 8 });
  });
  for (const [value, text] of ticks(...range, Math.max(3, Math.floor((right - left) / 60)))) {
    add(svg, "line", { class: "rule", x1: x(value), x2: x(value), y1: top, y2: bottom });
    add(svg, "text", { x: x(value), y: bottom + 15, "text-anchor": "middle" }, text);
  }
  fitted(add(svg, "text", { x: 0, y: 12 }, chart.xName), width);
  fitted(add(svg, "text", { x: right, y: bottom + 34, "text-anchor": "end" }, chart.yName), right);
  return {
    at: (i, value) => [x(value), y(i)],
    across: (value) => ({ x1: x(value), x2: x(value), y1: top, y2: bottom }),
  };
}

function drawLine(svg, chart, line, at) {
  const known = [...line.y.keys()].filter((i) => line.y[i] !== null);
  const shifted = (side) => known.map((i) => at(i, line.y[i] + side * (line.reach?.[i] ?? 0)));
  const [points, low, high] = [0, -1, 1].map(shifted);
  const stroke = (path) => add(svg, "polyline", { class: `line ${line.style}`, points: path.join(" ") });
  if (line.reach && chart.x) {
    add(svg, "polygon", { class: `band ${line.style}`, points: [...low, ...high.reverse()].join(" ") });
  } else if (line.reach) {
    low.forEach((end, i) => stroke([end, high[i]]));
  }
  // Among neighbours, lines between the levels show which profiles are parallel.
  if (chart.x || chart.lines.length > 1) stroke(points);
  if (line.style === "main" && (!chart.x || known.length <= 12)) {
    for (const [cx, cy] of points) add(svg, "circle", { class: "dot main", cx, cy, r: chart.x ? 3 : 4.5 });
  }
}

function reading(chart, i) {
  const parts = chart.lines.filter((line) => ["main", "second"].includes(line.style)).map((line) => {
    if (line.y[i] === null) return `${line.name}: unknown`;
    const reach = line.reach?.[i] ? ` ± ${fixed(line.reach[i], chart.decimals)}` : "";
    return `${line.name}: ${fixed(line.y[i], chart.decimals)}${reach}`;
  });
  let text = `${chart.xName} = ${chart.labels[i]} → ${parts.join("; ")}`;
  if (i === chart.own) {
    text += " (the row as it is)";
  } else if (chart.reference !== null) {
    const change = fixed(chart.lines[0].y[i] - chart.reference, chart.decimals);
    text += ` (${change.startsWith("−") ? "" : "+"}${change} from the row's own)`;
  }
  const n = chart.counts?.[i];
  return n === undefined ? text : `${text} (${n.toLocaleString("en")} row${n === 1 ? "" : "s"} here)`;
}

function drawChart(figure) {
  const width = figure.clientWidth;
  if (!width || figure.drawnAt === width) return;
  figure.drawnAt = width;
  const chart = JSON.parse(figure.querySelector("script").textContent);
  const before = figure.querySelector("input")?.valueAsNumber;
  figure.querySelector("div")?.remove();
  const box = add(figure, "div");

  const named = new Map(chart.lines.map((line) => [line.name, line.style]));
  if (named.size > 1) {
    named.delete(chart.yName);
    const legend = add(box, "div", { class: "legend" });
    for (const [name, style] of named) add(legend, "span", { class: style }, name);
  }
  const svg = add(box, "svg", { role: "img", "aria-label": `${chart.yName} by ${chart.xName}` });
  const heights = chart.limits ?? extent(chart.lines.flatMap((line) => line.y));
  const range = padded(heights, 0.06, 10 ** -chart.decimals);
  const { at, across } = (chart.x ? curveAxes : levelAxes)(svg, chart, width, range);
  svg.setAttribute("viewBox", `0 0 ${width} ${svg.getAttribute("height")}`);
  svg.setAttribute("width", "100%");
  if (chart.reference !== null) add(svg, "line", { class: "reference", ...across(chart.reference) });
  for (const line of chart.lines) drawLine(svg, chart, line, at);

  const main = chart.lines.find((line) => line.style === "main");
  const points = main.y.map((value, i) => at(i, value ?? range[0]));
  if (chart.own !== null) {
    add(svg, "circle", { class: "own", cx: points[chart.own][0], cy: points[chart.own][1], r: 8 });
  }
  const cursor = add(svg, "circle", { class: "cursor", r: 5 });
  const limits = { min: 0, max: points.length - 1 };
  const slider = add(box, "input", { type: "range", ...limits, "aria-label": chart.xName });
  const readout = add(box, "output");
  const move = (i) => {
    slider.value = i;
    slider.setAttribute("aria-valuetext", chart.labels[i]);
    cursor.setAttribute("cx", points[i][0]);
    cursor.setAttribute("cy", points[i][1]);
    readout.textContent = reading(chart, i);
  };
  slider.oninput = () => move(slider.valueAsNumber);
  svg.onpointermove = svg.onpointerdown = (event) => {
    const { left, top } = svg.getBoundingClientRect();
    const gaps = points.map(([x, y]) =>
      Math.abs(chart.x ? event.clientX - left - x : event.clientY - top - y));
    move(gaps.indexOf(Math.min(...gaps)));
  };
  move(before ?? chart.own ?? Math.floor(limits.max / 2));
}
