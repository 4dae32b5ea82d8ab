// The replay's drawings. Each function builds its SVG once, and returns a function that shows a given step.
import { legendItem, svg } from "./dom.js";

const rounded = (value) => Number(value.toPrecision(3));

/** Bands of peak force as [upper bound, label, colour]. Lightness changes too, so hue is not the only cue. */
function bands({ contact, high, max }) {
  const [low, middle] = [high / 3, (2 * high) / 3].map(rounded);
  return [
    [contact, "no contact", "#9aa1ad"],
    [low, `up to ${low} N`, "#3b6fd0"],
    [middle, `${low}–${middle} N`, "#1fa187"],
    [high, `${middle}–${high} N`, "#a0c832"],
    [max, `${high}–${max} N`, "#f5a50a"],
    [Infinity, `over ${max} N`, "#d1193e"],
  ];
}

export const forceScale = (limits) => bands(limits).map(([, label, colour]) => legendItem(label, colour, "block"));

function partShape(shape) {
  const role = { class: `shape-${shape.role}` };
  if (shape.points) return svg("polyline", { ...role, points: shape.points.join(" ") });
  return svg("circle", { ...role, cx: shape.x, cy: shape.y, r: shape.radius });
}

/** The drawing's own view as [left, bottom, width, height], widened to hold every path. */
export function viewOf(drawing, paths) {
  const [xs, ys] = ["x_mm", "y_mm"].map((axis) => [...(drawing?.[axis] ?? []), ...paths.flatMap((path) => path[axis] ?? [])]);
  const [left, bottom] = [Math.min(...xs) - 1, Math.min(...ys) - 1];
  return [left, bottom, Math.max(...xs) + 1 - left, Math.max(...ys) + 1 - bottom];
}

/** A task that records no positions has no such view. One without force has paths in each policy's own colour. */
export function drawTopView(element, { drawing, limits_n: limits }, { path, colour }, [left, bottom, width, height]) {
  element.style.display = path.x_mm ? "" : "none";
  if (!path.x_mm) return null;
  const stroke = (i) => (limits && path.peak_force_n ? bands(limits).find(([bound]) => path.peak_force_n[i] <= bound)[2] : colour);
  const segments = path.step.map((i) => {
    const from = Math.max(0, i - 1);
    return svg("line", { x1: path.x_mm[from], y1: path.y_mm[from], x2: path.x_mm[i], y2: path.y_mm[i], stroke: stroke(i) });
  });
  const tip = svg("circle", { class: "tip", r: segments.length ? width / 60 : 0 });
  const loose = (segments.length && drawing ? drawing.moving : []).map((shape) => ({
    columns: shape.part > 1 ? `loose_${shape.part}` : "loose",
    group: svg("g", {}, partShape(shape)),
  }));
  element.setAttribute("viewBox", `${left} ${-bottom - height} ${width} ${height}`);
  element.style.setProperty("--unit", width / 72);
  const shapes = drawing?.shapes ?? [];
  const regions = shapes.filter(({ role }) => role === "region").map(partShape);
  const ground = shapes.filter(({ role }) => role !== "region").map(partShape);
  const layers = [...loose.map(({ group }) => group), ...ground, svg("path", { class: "band" }), ...regions, svg("g", { class: "path" }, ...segments), tip];
  element.replaceChildren(svg("g", { transform: "scale(1 -1)" }, ...layers));
  return (index) => {
    segments.forEach((segment, i) => segment.classList.toggle("ahead", i > index));
    regions.forEach((region, i) => region.classList.toggle("touched", i < path.regions?.[index]));
    for (const { columns, group } of loose.filter(({ columns }) => path[`${columns}_x_mm`])) {
      const [x, y, yaw] = ["x_mm", "y_mm", "yaw_rad"].map((name) => path[`${columns}_${name}`][index]);
      group.setAttribute("transform", `translate(${x} ${y}) rotate(${(yaw * 180) / Math.PI})`);
    }
    tip.setAttribute("cx", path.x_mm[index] ?? 0);
    tip.setAttribute("cy", path.y_mm[index] ?? 0);
  };
}

/** Draws the demonstrations behind the path. They are one shape, so that together they make an even band. */
export function drawBand(element, paths) {
  element.querySelector(".band")?.setAttribute("d", paths.map((points) => `M${points.join("L")}`).join(""));
}

/** Draws one column of the steps over time. `seek` is called with the step that the user points at. */
export function drawTrace(element, { name: signal, unit }, limits, tracks, steps, seek) {
  const { width, height } = element.getBoundingClientRect();
  const [left, right, top, bottom] = [72, width - 14, 12, height - 34];
  const isForce = signal === "peak_force_n" || signal === "force_n";
  const marks = isForce && limits ? [0, limits.max, limits.high] : [0];
  // A longer unit stands in the signal's name alone.
  const suffix = unit && unit.length <= 3 ? ` ${unit}` : "";
  const values = [...marks, ...tracks.flatMap(({ path }) => path[signal] ?? [])];
  const successes = tracks.filter((track) => track.success_step);
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  const x = (step) => left + ((right - left) * step) / Math.max(1, steps);
  const y = (value) => bottom - ((bottom - top) * (value - lowest)) / (highest - lowest || 1);
  // Where labels would overlap, the earlier one stays.
  const labelled = [];
  for (const level of [...marks, highest, lowest]) {
    if (labelled.every((other) => Math.abs(y(other) - y(level)) > 12)) labelled.push(level);
  }
  const stride = [10, 25, 50, 100, 250].find((size) => x(size) - x(0) > 50) ?? 500;
  const cursor = svg("line", { class: "cursor", y1: top, y2: bottom });
  element.replaceChildren(
    svg("text", { x: (left + right) / 2, y: height - 2, "text-anchor": "middle" }, "Control step"),
    ...[...new Set([...marks, ...labelled])].map((level) => svg("line", { class: level ? "limit" : "axis", x1: left, x2: right, y1: y(level), y2: y(level) })),
    ...labelled.map((level) => svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, `${rounded(level)}${suffix}`)),
    ...Array.from({ length: steps / stride + 1 }, (_, i) => svg("text", { x: x(i * stride), y: bottom + 15, "text-anchor": "middle" }, `${i * stride}`)),
    ...tracks.map(({ path, colour }) => svg("polyline", { stroke: colour, points: (path[signal] ?? []).map((value, i) => [x(i + 1), y(value)]).join(" ") })),
    ...successes.map(({ success_step: step, colour }) => svg("circle", { class: "success", cx: x(step), cy: bottom, r: 4, fill: colour }, svg("title", {}, `Success at step ${step}`))),
    cursor,
  );
  element.onpointerdown = element.onpointermove = (event) => {
    if (event.buttons) seek(Math.round(((event.clientX - element.getBoundingClientRect().left - left) / (right - left)) * steps));
  };
  return (step) => ["x1", "x2"].forEach((name) => cursor.setAttribute(name, x(step)));
}
