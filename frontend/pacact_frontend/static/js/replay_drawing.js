// The replay's drawings. Each function builds its SVG once, and returns a function that shows a given step.
import { legendItem, svg } from "./dom.js";

/** Bands of peak force as [upper bound, label, colour]. Lightness changes too, so hue is not the only cue. */
function bands({ contact, high, max }) {
  const [low, middle] = [high / 3, (2 * high) / 3];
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
  const [xs, ys] = ["x_mm", "y_mm"].map((axis) => [...drawing[axis], ...paths.flatMap((path) => path[axis])]);
  const [left, bottom] = [Math.min(...xs) - 1, Math.min(...ys) - 1];
  return [left, bottom, Math.max(...xs) + 1 - left, Math.max(...ys) + 1 - bottom];
}

export function drawTopView(element, { drawing, limits_n: limits }, path, [left, bottom, width, height]) {
  const colour = (force) => bands(limits).find(([bound]) => force <= bound)[2];
  const segments = path.step.map((i) => {
    const from = Math.max(0, i - 1);
    return svg("line", { x1: path.x_mm[from], y1: path.y_mm[from], x2: path.x_mm[i], y2: path.y_mm[i], stroke: colour(path.peak_force_n[i]) });
  });
  const tip = svg("circle", { class: "tip", r: segments.length ? width / 60 : 0 });
  const loose = svg("g", {}, ...(segments.length ? drawing.moving : []).map(partShape));
  element.setAttribute("viewBox", `${left} ${-bottom - height} ${width} ${height}`);
  element.style.setProperty("--unit", width / 72);
  element.replaceChildren(svg("g", { transform: "scale(1 -1)" }, loose, ...drawing.shapes.map(partShape), svg("g", { class: "path" }, ...segments), tip));
  const regions = element.querySelectorAll(".shape-region");
  return (index) => {
    segments.forEach((segment, i) => segment.classList.toggle("ahead", i > index));
    regions.forEach((region, i) => region.classList.toggle("touched", i < path.regions[index]));
    if (path.loose_x_mm) {
      const degrees = (path.loose_yaw_rad[index] * 180) / Math.PI;
      loose.setAttribute("transform", `translate(${path.loose_x_mm[index]} ${path.loose_y_mm[index]}) rotate(${degrees})`);
    }
    tip.setAttribute("cx", path.x_mm[index] ?? 0);
    tip.setAttribute("cy", path.y_mm[index] ?? 0);
  };
}

/** `seek` is called with the step that the user points at. */
export function drawTrace(element, limits, tracks, steps, seek) {
  const { width, height } = element.getBoundingClientRect();
  const [left, right, top, bottom] = [46, width - 14, 20, height - 34];
  const largest = Math.max(...tracks.flatMap((track) => track.path.peak_force_n), limits.max) * 1.05;
  const x = (step) => left + ((right - left) * step) / Math.max(1, steps);
  const y = (force) => bottom - ((bottom - top) * force) / largest;
  const levels = [0, limits.high, limits.max, Math.round(largest / 1.05)].filter((force, i, all) => i < 3 || y(all[2]) - y(force) > 14);
  const stride = [10, 25, 50, 100, 250].find((size) => x(size) - x(0) > 50) ?? 500;
  const cursor = svg("line", { class: "cursor", y1: top, y2: bottom });
  element.replaceChildren(
    svg("text", { x: 0, y: 10 }, "Peak force in each step"),
    svg("text", { x: (left + right) / 2, y: height - 2, "text-anchor": "middle" }, "Control step"),
    ...levels.map((force) => svg("line", { class: force ? "limit" : "axis", x1: left, x2: right, y1: y(force), y2: y(force) })),
    ...levels
      .filter((force) => y(0) - y(limits.high) > 12 || !force || force > limits.max)
      .map((force) => svg("text", { x: left - 6, y: y(force) + 4, "text-anchor": "end" }, `${force} N`)),
    ...Array.from({ length: steps / stride + 1 }, (_, i) => svg("text", { x: x(i * stride), y: bottom + 15, "text-anchor": "middle" }, `${i * stride}`)),
    ...tracks.map(({ path, colour }) => svg("polyline", { stroke: colour, points: path.peak_force_n.map((force, i) => [x(i + 1), y(force)]).join(" ") })),
    cursor,
  );
  element.onpointerdown = element.onpointermove = (event) => {
    if (event.buttons) seek(Math.round(((event.clientX - element.getBoundingClientRect().left - left) / (right - left)) * steps));
  };
  return (step) => ["x1", "x2"].forEach((name) => cursor.setAttribute(name, x(step)));
}
