// A heat map as a table, whose labels the browser wraps, and which a screen reader can read.
import { html } from "./dom.js";

/** The colour at `share` of the way through a list of hexadecimal ones. */
function blend(colours, share) {
  const place = share * (colours.length - 1);
  const channel = (at) => {
    const [low, high] = [Math.floor(place), Math.ceil(place)].map((index) => parseInt(colours[index].slice(at, at + 2), 16));
    return Math.round(low + (high - low) * (place % 1));
  };
  return [1, 3, 5].map(channel);
}

/** Whichever of black and white has more contrast, by WCAG's relative luminance. */
function inkOn(channels) {
  const [red, green, blue] = channels.map((level) => ((level / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}

function cell(value, { scale: [lightest, darkest], colours }) {
  if (value === null) return html("td", {}, "–");
  const colour = blend(colours, Math.min(Math.max((value - lightest) / (darkest - lightest), 0), 1));
  return html("td", { style: `background: rgb(${colour}); color: ${inkOn(colour)}` }, value.toFixed(0));
}

const names = ({ label, ticks }) => ticks.map(([, name]) => (label ? `${label} = ${name}` : name));

export function drawHeat(element, { title, x, y, heat }) {
  let [columns, rows, values] = [names(x), names(y), heat.values];
  // A row has more room for its name than a column has.
  if (columns.length > Math.max(rows.length, 4)) {
    values = columns.map((_, index) => heat.values.map((row) => row[index]));
    [columns, rows] = [rows, columns];
  }
  const head = html("tr", {}, html("td", {}), ...columns.map((name) => html("th", { scope: "col" }, name)));
  const body = rows.map((name, index) => html("tr", {}, html("th", { scope: "row" }, name), ...values[index].map((value) => cell(value, heat))));
  Object.assign(element, { className: "heat", tabIndex: 0, role: "group", ariaLabel: title });
  element.replaceChildren(html("table", {}, html("thead", {}, head), html("tbody", {}, ...body)));
}
