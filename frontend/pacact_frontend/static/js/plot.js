// One panel of a figure description, as plotly's traces and layout.
import { cssColour } from "./dom.js";
import { drawHeat } from "./heat.js";

const STYLES = {
  line: { mode: "lines", line: { width: 1.6 } },
  thin: { mode: "lines", line: { width: 1 }, opacity: 0.6 },
  dotted: { mode: "lines", line: { width: 1.6, dash: "2px,3px" } },
  points: { mode: "lines+markers", line: { width: 2 } },
  stairs: { mode: "lines", line: { width: 1.6, shape: "vh" } },
  dots: { mode: "markers", marker: { size: 8 } },
  crosses: { mode: "markers", marker: { size: 9, symbol: "x" } },
  rings: { mode: "markers", marker: { size: 15, symbol: "circle-open" } },
};

// plotly reads tags and entities in any text that it is given.
const inert = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const banded = (series) => series.low && ["line", "dotted"].includes(series.style);

function band({ x, low, high, colour }) {
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  return [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: `${colour}30` }];
}

/** A bar of no height would show nothing, so a dot in its colour stands in for it. */
function flatBars({ x, y, colour }) {
  const flat = x.filter((_, index) => y[index] === 0);
  return { x: flat, y: flat.map(() => 0), mode: "markers", marker: { size: 10, color: colour }, cliponaxis: false, hoverinfo: "skip" };
}

function trace(series, xAxis) {
  const name = inert([series.label, series.part].filter(Boolean).join(", "));
  const common = { x: series.x, y: series.y, name, hovertemplate: "%{x:,.6~r}: <b>%{y:,.4~r}</b><br>%{fullData.name}<extra></extra>" };
  if (xAxis.ticks.length && !xAxis.log) {
    // A place on such an axis means nothing but the name of the nearest tick.
    const names = new Map(xAxis.ticks);
    common.customdata = series.x.map((place) => inert(names.get(Math.round(place)) ?? ""));
    common.hovertemplate = common.hovertemplate.replace("%{x:,.6~r}", "%{customdata}");
  }
  if (series.low && !banded(series)) {
    const [array, arrayminus] = [series.high, series.low].map((ends) => ends.map((end, i) => (end === null ? 0 : Math.abs(end - series.y[i]))));
    common.error_y = { array, arrayminus, width: 0, thickness: 1.2, color: series.style === "bars" ? cssColour("text") : series.colour };
  }
  if (series.style === "bars") {
    return { ...common, type: "bar", width: series.width, marker: { color: series.colour }, hovertemplate: "<b>%{y:.1f}</b><br>%{fullData.name}<extra></extra>" };
  }
  if (series.style === "bins") {
    const marker = { color: `${series.colour}55`, line: { color: series.colour, width: 1 } };
    return { ...common, type: "bar", offset: 0, width: series.x[1] - series.x[0], marker };
  }
  const style = STYLES[series.style];
  const mode = series.x.length === 1 ? "markers" : style.mode;
  return { ...common, ...style, mode, line: { ...style.line, color: series.colour }, marker: { size: 5, ...style.marker, color: series.colour } };
}

function axis(description, grid) {
  return {
    title: { text: inert(description.label), standoff: 8, font: { size: 11 } },
    ...(description.log ? { type: "log", dtick: 1 } : { type: "linear" }),
    ...(description.limits ? { range: description.limits.map(description.log ? Math.log10 : Number) } : { autorange: true }),
    ...(description.ticks.length && { tickmode: "array", tickvals: description.ticks.map(([at]) => at), ticktext: description.ticks.map(([, name]) => inert(name)) }),
    showgrid: grid,
    gridcolor: cssColour("line"),
    linecolor: cssColour("border"),
    showline: !grid,
    zeroline: false,
    ticklabelstandoff: 4,
    automargin: true,
    exponentformat: description.log ? "none" : "SI",
  };
}

function guideLine({ axis: along, value }) {
  const across = along === "x" ? "y" : "x";
  const line = { color: cssColour("muted"), width: 1, dash: "4px,4px" };
  return { type: "line", [`${along}0`]: value, [`${along}1`]: value, [`${across}ref`]: "paper", [`${across}0`]: 0, [`${across}1`]: 1, line };
}

/** Each label stands further along its line than the last, so that they stay apart however close the lines are. */
function guideLabel({ axis: along, value, label }, index) {
  const place =
    along === "x"
      ? { x: value, y: 1, yref: "paper", xanchor: "left", yshift: -18 * index }
      : { y: value, x: 1, xref: "paper", xanchor: "right", xshift: -44 * index };
  return { ...place, text: inert(label), yanchor: "top", showarrow: false, bgcolor: cssColour("card"), borderpad: 0 };
}

function partShape(shape) {
  const { role, x, y, radius } = shape;
  const line = { color: cssColour("text"), width: 1 };
  if (role === "reference") return { type: "path", path: `M${shape.points.join("L")}`, line: { ...line, dash: "3px,3px" } };
  const outline = shape.points
    ? { type: "path", path: `M${shape.points.join("L")}Z` }
    : { type: "circle", x0: x - radius, x1: x + radius, y0: y - radius, y1: y + radius };
  return role === "region" ? { ...outline, line } : { ...outline, layer: "below", fillcolor: cssColour(role), line: { width: 0 } };
}

function brokenMarks(series) {
  const mark = { y: 1, yref: "paper", yanchor: "top", text: "×", hovertext: "not finite", showarrow: false };
  const some = series.broken_x.filter((_, index, all) => index % Math.ceil(all.length / 40) === 0);
  return some.map((x) => ({ ...mark, x, font: { color: cssColour("bad"), size: 18 } }));
}

export function drawPanel(element, panel) {
  if (panel.heat) return drawHeat(element, panel);
  const topDown = panel.shapes.length > 0;
  const layout = {
    margin: { t: 8, r: 10, b: 40, l: 48 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "Inter, CJK, system-ui, sans-serif", size: 11, color: cssColour("muted") },
    hoverlabel: { bgcolor: cssColour("card"), bordercolor: cssColour("border"), font: { color: cssColour("text") } },
    showlegend: false,
    barmode: "overlay",
    dragmode: panel.episodes || matchMedia("(pointer: coarse)").matches ? false : "zoom",
    uirevision: panel.title, // Keeps the user's zoom while new points arrive.
    xaxis: { ...axis(panel.x, false), rangemode: "tozero", ...(topDown && { constrain: "domain" }) },
    yaxis: { ...axis(panel.y, !topDown), ...(topDown && { scaleanchor: "x", constrain: "domain" }) },
    shapes: [...panel.shapes.map(partShape), ...panel.guides.map(guideLine)],
    annotations: [...panel.guides.map(guideLabel), ...panel.series.flatMap(brokenMarks)],
  };
  const bars = panel.series.filter(({ style, y }) => style === "bars" && y.includes(0));
  const traces = [...panel.series.filter(banded).flatMap(band), ...panel.series.map((series) => trace(series, panel.x)), ...bars.map(flatBars)];
  return Plotly.react(element, traces, layout, { displayModeBar: false, responsive: true });
}
